// A Kokkos tool that writes down what happens inside timed samples. Each process appends lines of
// "case <tab> kind <tab> label" to $TRIBUTARY_AUDIT.<pid>, and for each case its fences and the most memory that it
// held.
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

std::mutex mutex;  // streams on the host launch from their own threads
std::vector<std::string> regions;
std::set<std::string> lines;
std::string current_case;
std::uint32_t default_instance = 0;
// By case and kind.
std::map<std::string, std::int64_t> held, totals;

struct SpaceHandle {
  char name[64];
};

struct Settings {
  bool requires_global_fencing;
};

void note(const std::string& kind, const std::string& label) {
  if (std::count(regions.begin(), regions.end(), "tributary::sample") == 0) return;
  lines.insert(current_case + "\t" + kind + "\t" + label);
  if (kind == "fence") ++totals[current_case + "\tfences"];
}

void note_memory(const SpaceHandle& space, const std::string& label, std::int64_t change) {
  if (!label.starts_with("tributary::") || current_case.empty()) return;
  // The vendor's library is probed once in a run, and that memory is free again before the case takes its own.
  if (regions.back() == "tributary::linalg::probe") return;
  const bool is_on_host = std::string(space.name).find("Host") != std::string::npos;
  for (const auto& kind : {std::string("bytes"), std::string(is_on_host ? "host bytes" : "device bytes")}) {
    const auto key = std::string(current_case).append("\t").append(kind);
    totals[key] = std::max(totals[key], held[key] += change);
  }
}

void note_launch(const char* label, std::uint32_t instance) {
  const std::lock_guard lock(mutex);
  // The higher bits name the device in a launch, but not in the fence from which the default was learnt.
  constexpr std::uint32_t instances = 1 << 17;
  note(instance % instances == default_instance % instances ? "default launch" : "launch", label);
}

}  // namespace

extern "C" {

void kokkosp_request_tool_settings(std::uint32_t, Settings* settings) {
  settings->requires_global_fencing = false;
}

void kokkosp_push_profile_region(const char* label) {
  const std::lock_guard lock(mutex);
  const std::string prefix = "tributary::case ";
  if (!regions.emplace_back(label).starts_with(prefix)) return note("region", label);
  current_case = regions.back().substr(prefix.size());
}

void kokkosp_pop_profile_region() {
  const std::lock_guard lock(mutex);
  if (regions.size() == 1) current_case.clear();
  regions.pop_back();
}

void kokkosp_begin_parallel_for(const char* label, std::uint32_t instance, std::uint64_t*) {
  note_launch(label, instance);
}

void kokkosp_begin_parallel_reduce(const char* label, std::uint32_t instance, std::uint64_t*) {
  note_launch(label, instance);
}

void kokkosp_begin_parallel_scan(const char* label, std::uint32_t instance, std::uint64_t*) {
  note_launch(label, instance);
}

void kokkosp_begin_fence(const char* label, std::uint32_t instance, std::uint64_t*) {
  const std::lock_guard lock(mutex);
  if (std::string(label).find("the default instance is idle") != std::string::npos) default_instance = instance;
  note("fence", label);
}

void kokkosp_allocate_data(SpaceHandle space, const char* label, const void*, std::uint64_t bytes) {
  const std::lock_guard lock(mutex);
  // Kokkos asks for zero bytes of scratch at every launch of teams on CUDA, which takes nothing and waits for nothing.
  if (bytes > 0) note("allocation", label);
  note_memory(space, label, static_cast<std::int64_t>(bytes));
}

void kokkosp_deallocate_data(SpaceHandle space, const char* label, const void*, std::uint64_t bytes) {
  const std::lock_guard lock(mutex);
  note("allocation", label);
  note_memory(space, label, -static_cast<std::int64_t>(bytes));
}

void kokkosp_finalize_library() {
  std::ofstream file(std::getenv("TRIBUTARY_AUDIT") + ("." + std::to_string(getpid())));
  for (const auto& line : lines) file << line << '\n';
  for (const auto& [key, total] : totals) file << key << '\t' << total << '\n';
}
}
