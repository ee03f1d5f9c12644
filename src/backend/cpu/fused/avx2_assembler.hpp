#pragma once

// Part of avx2.cpp: the AVX2 instructions for each load, store, cast and operation.
//
// A register holds `lanes` values from its low end. A bool is a mask that fills a whole lane,
// however wide the values beside it are, and a bfloat16 is the float32 that it stands for.

#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "program/program.hpp"

namespace shardwise::backend::cpu {

class Avx2Assembler : public Xbyak::CodeGenerator {
 public:
  /// The two after these are for the assembler's own use.
  static constexpr int value_registers = 14;

  Avx2Assembler(std::size_t most_bytes, int lanes)
      : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE), lanes_(lanes) {}

  static bool has_cast(DType to, DType from) {
    if (from == bool_) return is_word(to);
    if (to == bool_) return is_word(from);
    if (core::is_half(from)) return is_real(to);
    if (core::is_half(to)) return from == float32;
    return to != from && (from == int32 || is_real(from)) &&
           (is_real(to) || (to == int64 && from == int32));
  }

  /// `type` is that of the last operand.
  static bool has_operation(program::Operation operation, DType type) {
    using enum program::Operation;
    switch (operation) {
      case where:
      case equal:
      case not_equal:
      case add:
        return is_word(type) || type == bool_;
      case subtract:
      case negative:
        return is_word(type);
      case multiply:
        return is_real(type) || type == bool_ || type == int32 || type == uint32;
      case less:
      case less_equal:
        return is_real(type) || type == int32 || type == int64;
      case bitwise_and:
      case bitwise_or:
      case bitwise_xor:
      case invert:
        return is_word(type) || type == bool_;
      case real_part:
      case imag_part:
        return true;
      case divide:
      case reciprocal:
      case square_root:
      case absolute:
      case copy_sign:
      case maximum:
      case minimum:
      case round_down:
      case round_up:
      case round_to_zero:
      case round_to_even:
      case is_nan:
      case is_infinite:
      case is_finite:
        return is_real(type);
      default:
        return false;
    }
  }

  void load(int target, DType type, const Xbyak::RegExp& from) {
    const Xbyak::Xmm y = vector(target, type);
    if (type == bool_) {
      lanes_ == 4 ? vpmovzxbq(y, ptr[from]) : vpmovzxbd(y, ptr[from]);
      greater(y, y, constant(0, mask_type()), mask_type());
    } else if (type == bfloat16) {
      vpmovzxwd(y, ptr[from]);
      vpslld(y, y, 16);
    } else if (type == float16 && lanes_ == 4) {
      vmovq(y, ptr[from]);
    } else {
      vmovups(y, ptr[from]);
    }
  }

  /// The real or the imaginary parts of complex numbers, whose parts are of `type`.
  void load_part(int target, DType type, bool imaginary, const Xbyak::RegExp& from) {
    const Xbyak::Xmm y = vector(target, type);
    const Xbyak::Address second = ptr[from + y.getBit() / 8];
    vmovups(y, ptr[from]);
    type == float64 ? vshufpd(y, y, second, imaginary ? 0xf : 0)
                    : vshufps(y, y, second, imaginary ? 0xdd : 0x88);
    if (y.isYMM()) vpermpd(Xbyak::Ymm(target), y, 0xd8);
  }

  void store(const Xbyak::RegExp& to, DType type, int source) {
    Xbyak::Xmm x = vector(source, type);
    std::int64_t bytes = lanes_ * core::width_of(type);
    if (type == bool_) {
      if (lanes_ == 4) narrow_mask(source);
      x = pack(lanes_ == 4 ? Xbyak::Xmm(first_spare) : x);
      vpacksswb(x, x, x);
      vpabsb(x, x);
    } else if (type == bfloat16) {
      // With the sign spread over the high half, packing saturates nothing.
      vpsrad(vector(first_spare, type), x, 16);
      x = pack(vector(first_spare, type));
    }
    bytes == 4 ? vmovd(ptr[to], x) : bytes == 8 ? vmovq(ptr[to], x) : vmovups(ptr[to], x);
  }

  /// Here and in `apply`, `target` is none of the sources.
  void cast(int target, DType to, int source, DType from) {
    const Xbyak::Xmm y = vector(target, to);
    const Xbyak::Xmm x = vector(source, from);
    if (from == bool_) {
      vandps(y, mask_for(source, to), is_real(to) ? number(1, to) : constant(1, to));
    } else if (to == bool_) {
      compare(target, program::Operation::not_equal, x, constant(0, from), from);
    } else if (from == float16) {
      vcvtph2ps(vector(target, float32), x);
      if (to == float64) vcvtps2pd(y, vector(target, float32));
    } else if (to == float16) {
      vcvtps2ph(y, x, 0);
    } else if (to == bfloat16) {
      round_to_bfloat16(y, x);
    } else if (from == int32) {
      to == int64 ? vpmovsxdq(y, x) : to == float64 ? vcvtdq2pd(y, x) : vcvtdq2ps(y, x);
    } else {
      to == float64 ? vcvtps2pd(y, x) : from == float64 ? vcvtpd2ps(y, x) : vmovaps(y, x);
    }
  }

  void apply(int target, program::Operation operation, DType type,
             const std::array<int, 3>& sources) {
    using enum program::Operation;
    const Xbyak::Xmm y = vector(target, type);
    const Xbyak::Xmm a = vector(std::max(sources[0], 0), type);
    const Xbyak::Xmm b = vector(std::max(sources[1], 0), type);
    const bool wide = core::width_of(type) == 8;
    switch (operation) {
      case where:
        return vblendvps(y, vector(sources[2], type), b, mask_for(sources[0], type));
      case equal:
      case not_equal:
      case less:
      case less_equal:
        return compare(target, operation, a, b, type == bool_ ? mask_type() : type);
      case bitwise_and:
        return vpand(y, a, b);
      case bitwise_or:
        return vpor(y, a, b);
      case bitwise_xor:
        return vpxor(y, a, b);
      case invert:
        return vpxor(y, a, all_ones());
      default:
        break;
    }
    if (is_real(type)) return apply_to_floats(y, operation, type, a, b);
    if (type == bool_) return operation == add ? vpor(y, a, b) : vpand(y, a, b);
    if (operation == add) return wide ? vpaddq(y, a, b) : vpaddd(y, a, b);
    if (operation == multiply) return vpmulld(y, a, b);
    if (operation == subtract) return wide ? vpsubq(y, a, b) : vpsubd(y, a, b);
    vpxor(y, y, y);
    wide ? vpsubq(y, y, a) : vpsubd(y, y, a);
  }

  /// Call it after the last instruction.
  void put_constants() {
    align(32);
    L(constants_start_);
    for (const std::uint64_t pattern : constants_) {
      for (int copy = 0; copy < 4; ++copy) dq(pattern);
    }
  }

 private:
  static constexpr int first_spare = value_registers;
  static constexpr int second_spare = value_registers + 1;

  static bool is_real(DType type) { return type == float32 || type == float64; }
  static bool is_word(DType type) { return !core::is_complex(type) && core::width_of(type) >= 4; }
  DType mask_type() const { return lanes_ == 4 ? int64 : int32; }

  Xbyak::Xmm vector(int number, DType type) const {
    const bool whole =
        type == bool_ || (type == bfloat16 ? 4 : core::width_of(type)) * lanes_ == 32;
    return Xbyak::Xmm(number, whole ? Xbyak::Operand::YMM : Xbyak::Operand::XMM, whole ? 256 : 128);
  }

  /// `bits` in every value of that type.
  Xbyak::Address constant(std::uint64_t bits, DType type) {
    const std::uint64_t pattern = core::width_of(type) == 8 ? bits : bits << 32 | bits;
    const auto index = std::ranges::find(constants_, pattern) - constants_.begin();
    if (index == std::ssize(constants_)) constants_.push_back(pattern);
    return ptr[rip + constants_start_ + static_cast<int>(32 * index)];
  }
  Xbyak::Address number(double value, DType type) {
    return constant(type == float64 ? std::bit_cast<std::uint64_t>(value)
                                    : std::bit_cast<std::uint32_t>(static_cast<float>(value)),
                    type);
  }
  Xbyak::Address all_ones() { return constant(~std::uint64_t{0}, int64); }
  Xbyak::Address magnitude_bits(DType type) {
    return constant(type == float64 ? ~std::uint64_t{0} >> 1 : 0x7fffffff, type);
  }

  /// From four masks of 64 bits to four of 32, in the first spare.
  void narrow_mask(int source) {
    const Xbyak::Xmm y(first_spare);
    vextractf128(y, Xbyak::Ymm(source), 1);
    vshufps(y, Xbyak::Xmm(source), y, 0x88);
  }
  /// As wide as the values of that type.
  Xbyak::Xmm mask_for(int source, DType type) {
    if (vector(source, type).isYMM()) return vector(source, type);
    narrow_mask(source);
    return Xbyak::Xmm(first_spare);
  }
  /// From signed values of 32 bits to 16, in the first spare.
  Xbyak::Xmm pack(const Xbyak::Xmm& x) {
    const Xbyak::Xmm low(x.getIdx());
    if (x.isYMM()) vextracti128(Xbyak::Xmm(second_spare), Xbyak::Ymm(x.getIdx()), 1);
    vpackssdw(Xbyak::Xmm(first_spare), low, x.isYMM() ? Xbyak::Xmm(second_spare) : low);
    return Xbyak::Xmm(first_spare);
  }

  void greater(const Xbyak::Xmm& y, const Xbyak::Xmm& a, const Xbyak::Operand& b, DType type) {
    core::width_of(type) == 8 ? vpcmpgtq(y, a, b) : vpcmpgtd(y, a, b);
  }
  void compare_floats(const Xbyak::Xmm& y, const Xbyak::Xmm& a, const Xbyak::Operand& b, DType type,
                      std::uint8_t predicate) {
    type == float64 ? vcmppd(y, a, b, predicate) : vcmpps(y, a, b, predicate);
  }
  static constexpr std::uint8_t are_equal = 0;
  static constexpr std::uint8_t are_unordered = 3;
  static constexpr std::uint8_t are_unequal = 4;
  static constexpr std::uint8_t is_less = 17;
  static constexpr std::uint8_t is_at_most = 18;

  void compare(int target, program::Operation operation, const Xbyak::Xmm& a,
               const Xbyak::Operand& b, DType type) {
    using enum program::Operation;
    const Xbyak::Xmm y = vector(target, type);
    if (is_real(type)) {
      compare_floats(y, a, b, type,
                     operation == equal       ? are_equal
                     : operation == not_equal ? are_unequal
                     : operation == less      ? is_less
                                              : is_at_most);
    } else {
      if (operation == less) {
        greater(y, vector(b.getIdx(), type), a, type);
      } else if (operation == less_equal) {
        greater(y, a, b, type);
      } else {
        core::width_of(type) == 8 ? vpcmpeqq(y, a, b) : vpcmpeqd(y, a, b);
      }
      if (operation == less_equal || operation == not_equal) vpxor(y, y, all_ones());
    }
    if (!y.isYMM()) vpmovsxdq(Xbyak::Ymm(target), y);
  }

  /// `scalar::to_bfloat16`.
  void round_to_bfloat16(const Xbyak::Xmm& y, const Xbyak::Xmm& x) {
    const Xbyak::Xmm quiet = vector(first_spare, float32);
    const Xbyak::Xmm nan = vector(second_spare, float32);
    vpsrld(y, x, 16);
    vpand(y, y, constant(1, int32));
    vpaddd(y, y, constant(0x7fff, int32));
    vpaddd(y, y, x);
    vpor(quiet, x, constant(0x400000, int32));
    compare_floats(nan, x, x, float32, are_unordered);
    vblendvps(y, y, quiet, nan);
    vpand(y, y, constant(0xffff0000, int32));
  }

  /// `scalar::extreme`. The processor's own gives `b` for a NaN and for two zeros.
  void extreme(const Xbyak::Xmm& y, bool largest, DType type, const Xbyak::Xmm& a,
               const Xbyak::Xmm& b) {
    const Xbyak::Xmm mask = vector(first_spare, type);
    if (largest) {
      type == float64 ? vmaxpd(y, a, b) : vmaxps(y, a, b);
      compare_floats(mask, a, b, type, are_unequal);
      vorps(mask, mask, a);
      vandps(y, y, mask);
    } else {
      type == float64 ? vminpd(y, a, b) : vminps(y, a, b);
      compare_floats(mask, a, b, type, are_equal);
      vandps(mask, mask, a);
      vorps(y, y, mask);
    }
    compare_floats(mask, a, a, type, are_unordered);
    vblendvps(y, y, a, mask);
  }

  void apply_to_floats(const Xbyak::Xmm& y, program::Operation operation, DType type,
                       const Xbyak::Xmm& a, const Xbyak::Xmm& b) {
    using enum program::Operation;
    const bool wide = type == float64;
    const auto round = [&](std::uint8_t mode) {
      constexpr std::uint8_t silently = 8;
      wide ? vroundpd(y, a, mode | silently) : vroundps(y, a, mode | silently);
    };
    switch (operation) {
      case add:
        return wide ? vaddpd(y, a, b) : vaddps(y, a, b);
      case subtract:
        return wide ? vsubpd(y, a, b) : vsubps(y, a, b);
      case multiply:
        return wide ? vmulpd(y, a, b) : vmulps(y, a, b);
      case divide:
        return wide ? vdivpd(y, a, b) : vdivps(y, a, b);
      case reciprocal:
        vmovups(y, number(1, type));
        return wide ? vdivpd(y, y, a) : vdivps(y, y, a);
      case square_root:
        return wide ? vsqrtpd(y, a) : vsqrtps(y, a);
      case negative:
        return vxorps(y, a, number(-0.0, type));
      case absolute:
        return vandps(y, a, magnitude_bits(type));
      case copy_sign:
        vandps(y, a, magnitude_bits(type));
        vandps(vector(first_spare, type), b, number(-0.0, type));
        return vorps(y, y, vector(first_spare, type));
      case maximum:
      case minimum:
        return extreme(y, operation == maximum, type, a, b);
      case round_to_even:
        return round(0);
      case round_down:
        return round(1);
      case round_up:
        return round(2);
      case round_to_zero:
        return round(3);
      case is_nan:
        return compare(y.getIdx(), not_equal, a, a, type);
      default:
        vandps(y, a, magnitude_bits(type));
        return compare(y.getIdx(), operation == is_finite ? less : equal, y,
                       number(__builtin_inf(), type), type);
    }
  }

  int lanes_;
  std::vector<std::uint64_t> constants_;
  Xbyak::Label constants_start_;
};

}  // namespace shardwise::backend::cpu
