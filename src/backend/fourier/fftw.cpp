// FFTW only ever sees a few dense lines, in the cache. Its estimated plans are good for those, and
// cost microseconds; for strided lines it would have to measure, which takes seconds.

#include <fftw3.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstring>
#include <mutex>

#include <shardwise/error.hpp>

#include "backend/backend.hpp"
#include "backend/cpu/memory.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/fourier/recent_plans.hpp"
#include "backend/fourier/transform.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::fourier {
namespace {

template <class Real>
struct Fftw;

#define SHARDWISE_FFTW(Real, prefix)                                     \
  template <>                                                            \
  struct Fftw<Real> {                                                    \
    using Complex = prefix##_complex;                                    \
    using Handle = prefix##_plan;                                        \
    using Dimension = prefix##_iodim64;                                  \
    static constexpr auto plan = prefix##_plan_guru64_dft;               \
    static constexpr auto plan_from_real = prefix##_plan_guru64_dft_r2c; \
    static constexpr auto plan_to_real = prefix##_plan_guru64_dft_c2r;   \
    static constexpr auto execute = prefix##_execute_dft;                \
    static constexpr auto execute_from_real = prefix##_execute_dft_r2c;  \
    static constexpr auto execute_to_real = prefix##_execute_dft_c2r;    \
    static constexpr auto destroy = prefix##_destroy_plan;               \
  };
SHARDWISE_FFTW(float, fftwf)
SHARDWISE_FFTW(double, fftw)
#undef SHARDWISE_FFTW

/// Some lines, that many elements apart.
struct Block {
  Kind kind;
  std::int64_t n;
  std::int64_t lines;
  std::int64_t in_pitch;
  std::int64_t out_pitch;
  std::int64_t stride = 1;  ///< Within a line.
  bool in_place = false;

  friend bool operator==(const Block&, const Block&) = default;
};

/// Only executing a plan is safe from several threads.
std::recursive_mutex& planner_mutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

/// A plan runs on any memory that is aligned as it was made for.
constexpr std::uintptr_t plan_alignment = 16;

/// FFTW aborts when it gets no memory, so that is asked for first. The factors are a little above
/// the most that FFTW 3.3.10 was seen to take; a large prime costs it a convolution.
struct MemoryNeeds {
  MemoryNeeds(std::int64_t n, std::size_t complex_bytes) {
    std::int64_t prime = n;
    for (std::int64_t factor = 2; factor * factor <= prime;) {
      prime % factor == 0 ? prime /= factor : ++factor;
    }
    least = 2 * prime * complex_bytes;
    to_plan = (n + n / 4 + 5 * prime) * complex_bytes;
    to_run = (n / 2 + 3 * prime) * complex_bytes;
  }

  std::size_t least;
  std::size_t to_plan;
  std::size_t to_run;  ///< On each thread.
};

template <class Real>
class BlockPlan {
 public:
  explicit BlockPlan(const Block& block) : kind_(block.kind), needs_(block.n, sizeof(Complex)) {
    cpu::require_memory(needs_.least, "FFTW");
    cpu::require_address_space(needs_.to_plan, "FFTW");
    // An estimate touches neither array.
    alignas(64) static Complex arrays[2][8];
    const typename Fftw<Real>::Dimension line = {block.n, block.stride, block.stride};
    const typename Fftw<Real>::Dimension lines = {block.lines, block.in_pitch, block.out_pitch};
    if (kind_ == Kind::real_to_complex) {
      plan_ =
          Fftw<Real>::plan_from_real(1, &line, 1, &lines, arrays[0][0], arrays[1], FFTW_ESTIMATE);
    } else if (kind_ == Kind::complex_to_real) {
      plan_ = Fftw<Real>::plan_to_real(1, &line, 1, &lines, arrays[0], arrays[1][0], FFTW_ESTIMATE);
    } else {
      plan_ =
          Fftw<Real>::plan(1, &line, 1, &lines, arrays[0], arrays[block.in_place ? 0 : 1],
                           kind_ == Kind::forward ? FFTW_FORWARD : FFTW_BACKWARD, FFTW_ESTIMATE);
    }
    if (plan_ == nullptr) {
      throw DeviceError(fmt::format("fft: FFTW has no plan for the length {}", block.n));
    }
  }
  BlockPlan(const BlockPlan&) = delete;
  BlockPlan& operator=(const BlockPlan&) = delete;
  ~BlockPlan() {
    const std::lock_guard lock(planner_mutex());
    Fftw<Real>::destroy(plan_);
  }

  std::size_t bytes_to_run() const { return needs_.to_run; }

  /// On the way to real numbers it overwrites `in`.
  void run(const void* in, void* out) const {
    void* source = const_cast<void*>(in);
    if (kind_ == Kind::real_to_complex) {
      Fftw<Real>::execute_from_real(plan_, static_cast<Real*>(source), static_cast<Complex*>(out));
    } else if (kind_ == Kind::complex_to_real) {
      Fftw<Real>::execute_to_real(plan_, static_cast<Complex*>(source), static_cast<Real*>(out));
    } else {
      Fftw<Real>::execute(plan_, static_cast<Complex*>(source), static_cast<Complex*>(out));
    }
  }

 private:
  using Complex = typename Fftw<Real>::Complex;

  Kind kind_;
  MemoryNeeds needs_;
  typename Fftw<Real>::Handle plan_ = nullptr;
};

/// Plans a tiny problem that no other process has, so that no wisdom file holds it.
template <class Real>
bool plans_marker(unsigned flags) {
  static const std::ptrdiff_t stride =
      2 + std::chrono::system_clock::now().time_since_epoch().count() % (std::int64_t{1} << 40);
  alignas(64) static typename Fftw<Real>::Complex arrays[2][8];
  const typename Fftw<Real>::Dimension line = {2, stride, 1};
  const auto plan = Fftw<Real>::plan(1, &line, 0, nullptr, arrays[0], arrays[1], FFTW_FORWARD,
                                     FFTW_ESTIMATE | flags);
  if (plan != nullptr) Fftw<Real>::destroy(plan);
  return plan != nullptr;
}

/// After the caller's fftw_cleanup(), earlier plans may be neither run nor destroyed. The sign of
/// that call is that the planner has forgotten the marker.
template <class Real>
std::shared_ptr<BlockPlan<Real>> plan_for(const Block& block) {
  static RecentPlans<Block, BlockPlan<Real>>* plans = nullptr;
  static bool is_marked = false;
  const std::lock_guard lock(planner_mutex());
  if (plans == nullptr || (is_marked && !plans_marker<Real>(FFTW_WISDOM_ONLY))) {
    cpu::require_address_space(0, "FFTW");
    plans = new RecentPlans<Block, BlockPlan<Real>>;
    // Another library may stand in for FFTW, and keep no wisdom.
    is_marked = plans_marker<Real>(0) && plans_marker<Real>(FFTW_WISDOM_ONLY);
  }
  return plans->find_or_make(block);
}

Block block_for(const Transform& transform, std::int64_t complex_bytes) {
  Block block = {transform.kind, transform.n, 1, input_length(transform.kind, transform.n),
                 output_length(transform.kind, transform.n)};
  const std::int64_t line_bytes = transform.n * complex_bytes;
  const std::int64_t all = transform.outer * transform.inner;
  // Strided lines are read in runs of several cache lines, unless they are very long.
  const std::int64_t most_bytes = transform.inner == 1 ? 16 << 10 : 512 << 10;
  const std::int64_t most_lines = transform.inner == 1 ? 256 : 256 / complex_bytes;
  const std::int64_t fewest_lines = transform.inner == 1 ? 1 : 64 / complex_bytes;
  while (2 * block.lines <= std::min(all, most_lines) &&
         (2 * block.lines * line_bytes <= most_bytes ||
          (block.lines < fewest_lines && 16 * block.lines <= all))) {
    block.lines *= 2;
  }
  if (transform.inner > 1) {
    // So that the lines start in different cache sets.
    block.in_pitch = (block.in_pitch + 15) / 16 * 16 + 8;
    block.out_pitch = (block.out_pitch + 15) / 16 * 16 + 8;
  }
  return block;
}

/// Calls `visit(line, offset, count)` for each run of neighbours among `count` lines from `first`,
/// where `line` counts from `first` and `offset` is that of its first element in the array.
template <class Visit>
void for_each_run(std::int64_t first, std::int64_t count, std::int64_t length, std::int64_t inner,
                  Visit visit) {
  for (std::int64_t line = 0; line < count;) {
    const std::int64_t at = (first + line) % inner;
    const std::int64_t run = std::min(count - line, inner - at);
    visit(line, (first + line) / inner * length * inner + at, run);
    line += run;
  }
}

template <class T>
void gather_lines(T* lines, std::int64_t pitch, const T* from, std::int64_t length,
                  std::int64_t inner, std::int64_t count) {
  constexpr std::int64_t in_a_cache_line = 64 / sizeof(T);
  constexpr std::int64_t ahead = 16;
  for (std::int64_t j = 0; j < length; ++j, from += inner) {
    for (std::int64_t i = 0; j + ahead < length && i < count; i += in_a_cache_line) {
      __builtin_prefetch(from + ahead * inner + i, 0, 2);
    }
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(lines + i * pitch + j, from + i, sizeof(T));
  }
}

template <class T, class Real>
void scatter_lines(T* to, const T* lines, std::int64_t pitch, std::int64_t length,
                   std::int64_t inner, std::int64_t count, Real scale) {
  constexpr std::int64_t in_a_cache_line = 64 / sizeof(T);
  constexpr std::int64_t ahead = 16;
  for (std::int64_t j = 0; j < length; ++j, to += inner) {
    for (std::int64_t i = 0; j + ahead < length && i < count; i += in_a_cache_line) {
      __builtin_prefetch(to + ahead * inner + i, 1, 2);
    }
    for (std::int64_t i = 0; i < count; ++i) to[i] = lines[i * pitch + j] * scale;
  }
}

bool suits_plan(const void* memory) {
  return reinterpret_cast<std::uintptr_t>(memory) % plan_alignment == 0;
}

template <class Real, class In, class Out>
void transform_lines(const Transform& transform, const In* in, Out* out, Real scale) {
  const Block block = block_for(transform, 2 * sizeof(Real));
  const std::shared_ptr<BlockPlan<Real>> plan = plan_for<Real>(block);
  const std::int64_t inner = transform.inner;
  const std::int64_t lines = transform.outer * inner;
  const std::int64_t in_length = input_length(transform.kind, transform.n);
  const std::int64_t out_length = output_length(transform.kind, transform.n);
  const bool must_copy =
      transform.kind == Kind::complex_to_real || static_cast<const void*>(in) == out;

  const auto work = [&](std::int64_t first_block, std::int64_t last_block) {
    cpu::Scratch in_scratch;
    cpu::Scratch out_scratch;
    In* in_room = nullptr;
    Out* out_room = nullptr;
    for (std::int64_t index = first_block; index < last_block; ++index) {
      const std::int64_t first = index * block.lines;
      const std::int64_t count = std::min(block.lines, lines - first);
      const bool dense = inner == 1 && count == block.lines;
      const In* source = in + first * in_length;
      if (!dense || must_copy || !suits_plan(source)) {
        if (in_room == nullptr) {
          in_room =
              reinterpret_cast<In*>(in_scratch.take(block.lines * block.in_pitch * sizeof(In)));
        }
        if (inner == 1) {
          std::copy_n(source, count * in_length, in_room);
        } else {
          for_each_run(first, count, in_length, inner, [&](auto line, auto offset, auto run) {
            gather_lines(in_room + line * block.in_pitch, block.in_pitch, in + offset, in_length,
                         inner, run);
          });
        }
        std::fill(in_room + count * block.in_pitch, in_room + block.lines * block.in_pitch, In());
        source = in_room;
      }

      Out* const place = out + first * out_length;
      const bool direct = dense && suits_plan(place);
      if (!direct && out_room == nullptr) {
        out_room =
            reinterpret_cast<Out*>(out_scratch.take(block.lines * block.out_pitch * sizeof(Out)));
      }
      Out* const target = direct ? place : out_room;
      plan->run(source, target);
      if (inner > 1) {
        for_each_run(first, count, out_length, inner, [&](auto line, auto offset, auto run) {
          scatter_lines(out + offset, target + line * block.out_pitch, block.out_pitch, out_length,
                        inner, run, scale);
        });
      } else if (!direct || scale != 1) {
        for (std::int64_t i = 0; i < count * out_length; ++i) place[i] = target[i] * scale;
      }
    }
  };
  const std::int64_t blocks = core::divide_up(lines, block.lines);
  const std::size_t scratch =
      block.lines * (block.in_pitch * sizeof(In) + block.out_pitch * sizeof(Out));
  // The reserve of address space covers short lines.
  if (const std::size_t each = plan->bytes_to_run() + scratch; each * cpu_threads() >= 1 << 20) {
    const std::size_t threads = std::min<std::int64_t>(blocks, cpu_threads());
    if (!cpu::has_address_space(threads * (each + cpu::address_space_of_a_thread()))) {
      cpu::require_address_space(each, "FFTW");
      return work(0, blocks);
    }
  }
  cpu::share_out(blocks, 4 * lines * transform.n, work);
}

/// Up to this length FFTW has one routine for a whole line, which takes several side by side. That
/// is faster than gathering them, unless their elements all meet in a few sets of the cache.
template <class Complex>
bool suits_strided_plan(const Transform& transform, const void* in, const void* out) {
  const auto stride = static_cast<std::size_t>(transform.inner) * sizeof(Complex);
  return transform.n <= 128 && transform.inner >= 8 && stride % 2048 != 0 && suits_plan(in) &&
         suits_plan(out) && transform.n * stride % plan_alignment == 0;
}

template <class Real>
void transform_where_they_lie(const Transform& transform, const std::complex<Real>* in,
                              std::complex<Real>* out, Real scale) {
  const std::int64_t inner = transform.inner;
  // An even number of lines, so that every block is aligned as the first is.
  const std::int64_t lines = core::divide_up(inner, 2 * core::divide_up(inner, 96)) * 2;
  const std::int64_t blocks = core::divide_up(inner, lines);
  const auto plan_of = [&](std::int64_t count) {
    return plan_for<Real>({transform.kind, transform.n, count, 1, 1, inner, in == out});
  };
  const std::int64_t last_lines = inner - (blocks - 1) * lines;
  const auto last = plan_of(last_lines);
  const auto others = blocks > 1 ? plan_of(lines) : last;
  cpu::share_out(transform.outer * blocks, 4 * transform.outer * inner * transform.n,
                 [&](std::int64_t index, std::int64_t end) {
                   for (; index < end; ++index) {
                     const bool is_last = index % blocks + 1 == blocks;
                     const std::int64_t first =
                         index / blocks * transform.n * inner + index % blocks * lines;
                     (is_last ? last : others)->run(in + first, out + first);
                     for (std::int64_t j = 0; scale != 1 && j < transform.n; ++j) {
                       Real* const row = reinterpret_cast<Real*>(out + first + j * inner);
                       for (std::int64_t i = 0; i < 2 * (is_last ? last_lines : lines); ++i)
                         row[i] *= scale;
                     }
                   }
                 });
}

template <class Real>
void transform_as(const Transform& transform, const void* in, void* out, Real scale) {
  using Complex = std::complex<Real>;
  if (transform.kind == Kind::real_to_complex) {
    transform_lines(transform, static_cast<const Real*>(in), static_cast<Complex*>(out), scale);
  } else if (transform.kind == Kind::complex_to_real) {
    transform_lines(transform, static_cast<const Complex*>(in), static_cast<Real*>(out), scale);
  } else if (suits_strided_plan<Complex>(transform, in, out)) {
    transform_where_they_lie(transform, static_cast<const Complex*>(in), static_cast<Complex*>(out),
                             scale);
  } else {
    transform_lines(transform, static_cast<const Complex*>(in), static_cast<Complex*>(out), scale);
  }
}

}  // namespace

void require_on_host(const char* /*operation*/) {}

void transform_on_host(const Transform& transform, const void* in, void* out, double scale) {
  if (transform.doubles) return transform_as(transform, in, out, scale);
  transform_as(transform, in, out, static_cast<float>(scale));
}

}  // namespace shardwise::backend::fourier
