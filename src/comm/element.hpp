#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tributary/device/random.hpp>

/// The element types and operations of a collective.
namespace tributary::comm {

enum class Type { f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64, f8e4m3, f8e5m2 };
enum class Reduction { sum, prod, min, max, avg };

/// Their names in nccl-tests, in the order of the enumerations.
inline const std::vector<std::string> type_names{"float", "double", "half",  "bfloat16", "int8",   "uint8",
                                                 "int32", "uint32", "int64", "uint64",   "f8e4m3", "f8e5m2"};
inline const std::vector<std::string> reduction_names{"sum", "prod", "min", "max", "avg"};

inline bool is_real(Type type) {
  return type < Type::i8 || type > Type::u64;
}

template <class To, class From>
TRIBUTARY_PORTABLE To reinterpret(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

/// A 16-bit floating-point number, for storage only. Conversion rounds to nearest, ties to even.
template <int FractionBits>
struct Float16 {
  static constexpr int dropped = 23 - FractionBits;
  static constexpr std::uint32_t top = 0x7fff >> FractionBits;  // the exponent of infinity
  static constexpr std::uint32_t rebias = (127 - top / 2) << 23;
  std::uint16_t bits;

  Float16() = default;
  TRIBUTARY_PORTABLE explicit Float16(float value) {
    const auto whole = reinterpret<std::uint32_t>(value), size = whole & 0x7fffffff;
    std::uint32_t rounded = top << FractionBits;
    if (size > 0x7f800000) {
      rounded |= 1U << (FractionBits - 1);
    } else if (rebias > 0 && size < rebias + (1U << 23)) {
      // Subnormal: adding a number whose last place is the smallest step lets the hardware round.
      constexpr std::uint32_t anchor = rebias + ((dropped + 1) << 23);
      rounded = reinterpret<std::uint32_t>(reinterpret<float>(size) + reinterpret<float>(anchor)) - anchor;
    } else if (const auto near = (size - rebias + (1U << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
               near < rounded) {
      rounded = near;
    }
    bits = static_cast<std::uint16_t>((whole >> 16 & 0x8000) | rounded);
  }

  TRIBUTARY_PORTABLE operator float() const {
    const std::uint32_t size = bits & 0x7fffU, sign = (bits & 0x8000U) << 16;
    if (size >> FractionBits == top) return reinterpret<float>(sign | 0x7f800000 | size << dropped);
    return reinterpret<float>(sign | size << dropped) * reinterpret<float>(rebias + 0x3f800000);
  }
};

using Half = Float16<10>;
using BFloat16 = Float16<7>;

/// The same in 8 bits: E4M3 or E5M2. Conversion saturates, as NCCL's does.
template <int FractionBits>
struct Float8 {
  static constexpr int dropped = 23 - FractionBits;
  static constexpr std::uint32_t largest = FractionBits == 3 ? 0x7e : 0x7b;
  static constexpr std::uint32_t rebias = (128 - (64 >> FractionBits)) << 23;
  std::uint8_t bits;

  Float8() = default;
  TRIBUTARY_PORTABLE explicit Float8(float value) {
    const auto whole = reinterpret<std::uint32_t>(value), size = whole & 0x7fffffff;
    constexpr std::uint32_t anchor = rebias + ((dropped + 1) << 23);
    const auto near = size < rebias + (1U << 23)
                          ? reinterpret<std::uint32_t>(reinterpret<float>(size) + reinterpret<float>(anchor)) - anchor
                          : (size - rebias + (1U << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    bits = static_cast<std::uint8_t>((whole >> 24 & 0x80) | (size > 0x7f800000 ? 0x7f
                                                             : near < largest  ? near
                                                                               : largest));
  }

  TRIBUTARY_PORTABLE operator float() const {
    const std::uint32_t size = bits & 0x7fU, sign = (bits & 0x80U) << 24;
    if (size > largest) return reinterpret<float>(sign | (size == 0x7c ? 0x7f800000 : 0x7fc00000));
    return reinterpret<float>(sign | size << dropped) * reinterpret<float>(rebias + 0x3f800000);
  }
};

/// Calls `visitor` with a zero of the C++ type for `type`.
template <class Visitor>
auto visit(Type type, Visitor visitor) {
  switch (type) {
    case Type::f32:
      return visitor(float{});
    case Type::f64:
      return visitor(double{});
    case Type::f16:
      return visitor(Half{});
    case Type::bf16:
      return visitor(BFloat16{});
    case Type::i8:
      return visitor(std::int8_t{});
    case Type::u8:
      return visitor(std::uint8_t{});
    case Type::i32:
      return visitor(std::int32_t{});
    case Type::u32:
      return visitor(std::uint32_t{});
    case Type::i64:
      return visitor(std::int64_t{});
    case Type::f8e4m3:
      return visitor(Float8<3>{});
    case Type::f8e5m2:
      return visitor(Float8<2>{});
    default:
      return visitor(std::uint64_t{});
  }
}

inline std::int64_t size_of(Type type) {
  return visit(type, [](auto zero) -> std::int64_t { return sizeof zero; });
}

}  // namespace tributary::comm
