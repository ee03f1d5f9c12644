#pragma once

// Part of x86.cpp: the AVX2 or AVX-512 instructions for each load, store, cast and operation.
//
// A register holds `lanes` values from its low end. A bool is a mask that fills a whole lane,
// however wide the values beside it are, and a bfloat16 is the float32 that it stands for.

#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "backend/cpu/fused/generator.hpp"

namespace shardwise::backend::cpu {

class X86Assembler : public Xbyak::CodeGenerator {
 public:
  /// The two after these are for the assembler's own use. AVX-512's further 16 stay unused, so that
  /// the narrower values of a loop keep AVX2's instructions.
  static constexpr int value_registers = 14;

  X86Assembler(std::size_t most_bytes, int vector_bytes, int lane_bytes)
      : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE),
        vector_bytes_(vector_bytes),
        lanes_(vector_bytes / lane_bytes),
        is_wide_(lane_bytes == 8) {}

  int lanes() const { return lanes_; }

  void load(int target, DType type, const Xbyak::RegExp& from) {
    const Xbyak::Xmm y = vector(target, type);
    if (type == bool_) {
      is_wide_ ? vpmovzxbq(y, ptr[from]) : vpmovzxbd(y, ptr[from]);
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

  /// One element, into every lane. Lanes that are not wanted then raise no exception of their own.
  void load_one(int target, DType type, const Xbyak::RegExp& from) {
    const Xbyak::Xmm y = vector(target, type);
    core::width_of(type) == 8 ? vbroadcastsd(Xbyak::Ymm(target, y.getKind(), y.getBit()), ptr[from])
                              : vbroadcastss(y, ptr[from]);
  }
  void store_one(const Xbyak::RegExp& to, DType type, int source) {
    const Xbyak::Xmm x(source);
    core::width_of(type) == 8 ? vmovsd(ptr[to], x) : vmovss(ptr[to], x);
  }

  /// The real or the imaginary parts of complex numbers, whose parts are of `type`. AVX2 only.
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
    if (type == bool_ && x.isZMM()) {
      const Xbyak::Xmm narrow(first_spare);
      is_wide_ ? vpmovqb(narrow, x) : vpmovdb(narrow, x);
      x = narrow;
      vpabsb(x, x);
    } else if (type == bool_) {
      x = pack(mask_for(source, int32));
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
        return blend(y, vector(sources[2], type), b, mask_for(sources[0], type));
      case equal:
      case not_equal:
      case less:
      case less_equal:
        return compare(target, operation, a, b, type == bool_ ? mask_type() : type);
      case bitwise_and:
        return vandps(y, a, b);
      case bitwise_or:
        return vorps(y, a, b);
      case bitwise_xor:
        return vxorps(y, a, b);
      case invert:
        return vxorps(y, a, all_ones());
      default:
        break;
    }
    if (is_real(type)) return apply_to_floats(y, operation, type, a, b);
    if (type == bool_) return operation == add ? vorps(y, a, b) : vandps(y, a, b);
    if (operation == add) return wide ? vpaddq(y, a, b) : vpaddd(y, a, b);
    if (operation == multiply) return vpmulld(y, a, b);
    if (operation == subtract) return wide ? vpsubq(y, a, b) : vpsubd(y, a, b);
    vxorps(y, y, y);
    wide ? vpsubq(y, y, a) : vpsubd(y, y, a);
  }

  /// Call it after the last instruction.
  void put_constants() {
    align(vector_bytes_);
    L(constants_start_);
    for (const std::uint64_t pattern : constants_) {
      for (int copy = 0; copy < vector_bytes_ / 8; ++copy) dq(pattern);
    }
  }

 private:
  static constexpr int first_spare = value_registers;
  static constexpr int second_spare = value_registers + 1;

  DType mask_type() const { return is_wide_ ? int64 : int32; }

  static Xbyak::Xmm of_size(int number, std::int64_t bytes) {
    if (bytes == 64) return Xbyak::Xmm(number, Xbyak::Operand::ZMM, 512);
    return bytes == 32 ? Xbyak::Xmm(number, Xbyak::Operand::YMM, 256) : Xbyak::Xmm(number);
  }
  Xbyak::Xmm vector(int number, DType type) const {
    if (type == bool_) return of_size(number, vector_bytes_);
    return of_size(number, (type == bfloat16 ? 4 : core::width_of(type)) * lanes_);
  }
  bool is_whole(const Xbyak::Xmm& x) const {
    return static_cast<int>(x.getBit()) == 8 * vector_bytes_;
  }

  /// `bits` in every value of that type.
  Xbyak::Address constant(std::uint64_t bits, DType type) {
    const std::uint64_t pattern = core::width_of(type) == 8 ? bits : bits << 32 | bits;
    const auto index = std::ranges::find(constants_, pattern) - constants_.begin();
    if (index == std::ssize(constants_)) constants_.push_back(pattern);
    return ptr[rip + constants_start_ + static_cast<int>(vector_bytes_ * index)];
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

  /// As wide as the values of that type. One that must be narrowed goes to the first spare.
  Xbyak::Xmm mask_for(int source, DType type) {
    if (is_whole(vector(source, type))) return vector(source, type);
    const Xbyak::Xmm y = vector(first_spare, type);
    if (y.isYMM()) {
      vpmovqd(y, vector(source, bool_));
    } else {
      vextractf128(y, Xbyak::Ymm(source), 1);
      vshufps(y, Xbyak::Xmm(source), y, 0x88);
    }
    return y;
  }
  /// From signed values of 32 bits to 16, in the first spare.
  Xbyak::Xmm pack(const Xbyak::Xmm& x) {
    const Xbyak::Xmm y = of_size(first_spare, x.getBit() / 16);
    if (x.isZMM()) {
      vpmovdw(y, x);
      return y;
    }
    const Xbyak::Xmm low(x.getIdx());
    if (x.isYMM()) vextracti128(Xbyak::Xmm(second_spare), Xbyak::Ymm(x.getIdx()), 1);
    vpackssdw(y, low, x.isYMM() ? Xbyak::Xmm(second_spare) : low);
    return y;
  }

  /// `b` where the mask is set, and `a` elsewhere.
  void blend(const Xbyak::Xmm& y, const Xbyak::Xmm& a, const Xbyak::Xmm& b,
             const Xbyak::Xmm& mask) {
    if (!y.isZMM()) return vblendvps(y, a, b, mask);
    vpmovd2m(k1, mask);
    vblendmps(y | k1, a, b);
  }

  /// AVX-512 compares into a register of bits, which `spread` turns into whole lanes.
  void spread(const Xbyak::Xmm& y, DType type) {
    core::width_of(type) == 8 ? vpmovm2q(y, k1) : vpmovm2d(y, k1);
  }
  void greater(const Xbyak::Xmm& y, const Xbyak::Xmm& a, const Xbyak::Operand& b, DType type) {
    const bool wide = core::width_of(type) == 8;
    if (!y.isZMM()) return wide ? vpcmpgtq(y, a, b) : vpcmpgtd(y, a, b);
    wide ? vpcmpgtq(k1, a, b) : vpcmpgtd(k1, a, b);
    spread(y, type);
  }
  void same(const Xbyak::Xmm& y, const Xbyak::Xmm& a, const Xbyak::Operand& b, DType type) {
    const bool wide = core::width_of(type) == 8;
    if (!y.isZMM()) return wide ? vpcmpeqq(y, a, b) : vpcmpeqd(y, a, b);
    wide ? vpcmpeqq(k1, a, b) : vpcmpeqd(k1, a, b);
    spread(y, type);
  }
  void compare_floats(const Xbyak::Xmm& y, const Xbyak::Xmm& a, const Xbyak::Operand& b, DType type,
                      std::uint8_t predicate) {
    const bool wide = type == float64;
    if (!y.isZMM()) return wide ? vcmppd(y, a, b, predicate) : vcmpps(y, a, b, predicate);
    wide ? vcmppd(k1, a, b, predicate) : vcmpps(k1, a, b, predicate);
    spread(y, type);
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
        same(y, a, b, type);
      }
      if (operation == less_equal || operation == not_equal) vxorps(y, y, all_ones());
    }
    if (!is_whole(y)) vpmovsxdq(vector(target, bool_), y);
  }

  /// `scalar::to_bfloat16`.
  void round_to_bfloat16(const Xbyak::Xmm& y, const Xbyak::Xmm& x) {
    const Xbyak::Xmm quiet = vector(first_spare, float32);
    const Xbyak::Xmm nan = vector(second_spare, float32);
    vpsrld(y, x, 16);
    vandps(y, y, constant(1, int32));
    vpaddd(y, y, constant(0x7fff, int32));
    vpaddd(y, y, x);
    vorps(quiet, x, constant(0x400000, int32));
    compare_floats(nan, x, x, float32, are_unordered);
    blend(y, y, quiet, nan);
    vandps(y, y, constant(0xffff0000, int32));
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
    blend(y, y, a, mask);
  }

  void apply_to_floats(const Xbyak::Xmm& y, program::Operation operation, DType type,
                       const Xbyak::Xmm& a, const Xbyak::Xmm& b) {
    using enum program::Operation;
    const bool wide = type == float64;
    const auto round = [&](std::uint8_t mode) {
      constexpr std::uint8_t silently = 8;
      mode |= silently;
      if (y.isZMM()) return wide ? vrndscalepd(y, a, mode) : vrndscaleps(y, a, mode);
      wide ? vroundpd(y, a, mode) : vroundps(y, a, mode);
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

  int vector_bytes_;
  int lanes_;
  bool is_wide_;  ///< Whether a lane has 64 bits.
  std::vector<std::uint64_t> constants_;
  Xbyak::Label constants_start_;
};

}  // namespace shardwise::backend::cpu
