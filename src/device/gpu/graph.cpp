#include <tributary/device/graph.hpp>

#include <tributary/device/gpu/native.hpp>

namespace tributary::device {

bool Graph::exists() {
  return true;
}

bool Graph::can_capture(const Stream& stream) {
  if (native(stream.instance()) == nullptr) return false;
  TRIBUTARY_GPU(StreamCaptureStatus) status{};
  TRIBUTARY_GPU_CALL(StreamIsCapturing, native(stream.instance()), &status);
  return status == TRIBUTARY_GPU(StreamCaptureStatusNone);
}

Graph::Graph(const std::vector<Stream>& streams, const std::function<void()>& queue) {
  const Stream& first = streams.at(0);
  Event meeting;
  // Relaxed, because Kokkos asks for zero bytes of memory at every launch of teams.
  TRIBUTARY_GPU_CALL(StreamBeginCapture, native(first.instance()), TRIBUTARY_GPU(StreamCaptureModeRelaxed));
  TRIBUTARY_GPU(Graph_t) graph = nullptr;
  try {
    meeting.record(first);
    for (std::size_t s = 1; s < streams.size(); ++s) streams[s].wait_for(meeting);
    queue();
    for (std::size_t s = 1; s < streams.size(); ++s) {
      meeting.record(streams[s]);
      first.wait_for(meeting);
    }
  } catch (...) {
    static_cast<void>(TRIBUTARY_GPU(StreamEndCapture)(native(first.instance()), &graph));
    throw;
  }
  TRIBUTARY_GPU_CALL(StreamEndCapture, native(first.instance()), &graph);
  const std::shared_ptr<void> owner(graph, TRIBUTARY_GPU(GraphDestroy));
  TRIBUTARY_GPU(GraphExec_t) executable = nullptr;
  TRIBUTARY_GPU_CALL(GraphInstantiateWithFlags, &executable, graph, 0);
  executable_.reset(executable, TRIBUTARY_GPU(GraphExecDestroy));
}

void Graph::launch(const Stream& stream, const char* label) const {
  const Operation operation(stream, label);
  TRIBUTARY_GPU_CALL(GraphLaunch, static_cast<TRIBUTARY_GPU(GraphExec_t)>(executable_.get()),
                     native(stream.instance()));
}

}  // namespace tributary::device
