// Chooses the routine for a product on the host, and the way to share it among threads.
//
// Real products with no extent above 64, or with a result of at most 32 rows or columns, mostly go
// to our narrow kernel, which reads the large operand once. The others go to the CBLAS.

#include <algorithm>
#include <complex>
#include <tuple>
#include <vector>

#include "backend/backend.hpp"
#include "backend/blas/blas_threads.hpp"
#include "backend/blas/cblas_library.hpp"
#include "backend/blas/product.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "backend/cpu/threads.hpp"
#include "core/dtype.hpp"
#include "core/tiling.hpp"

namespace shardwise::backend::blas {
namespace {

// ---- Through the BLAS

int as_int(std::int64_t value) { return static_cast<int>(value); }
Transpose transpose_if(bool transposed) { return transposed ? Transpose::yes : Transpose::no; }

template <class T>
typename Routines<T>::Factor factor(bool is_one) {
  if constexpr (std::is_floating_point_v<T>) {
    return is_one ? 1 : 0;
  } else {
    static constexpr T values[] = {0, 1};
    return &values[is_one ? 1 : 0];
  }
}

template <class T>
void fill_lower_triangle(T* c, std::int64_t order, std::int64_t step) {
  // Through a buffer, since the rows of a tile may all fall into the same cache sets.
  constexpr std::int64_t side = 32;
  const std::int64_t bands = core::divide_up(order, side);
  cpu::share_out(bands, order * order / 2, [&](std::int64_t first, std::int64_t last) {
    T tile[side][side];
    for (std::int64_t turn = first; turn < last; ++turn) {
      // Long and short bands alternate.
      const std::int64_t top = side * (turn % 2 == 0 ? turn / 2 : bands - 1 - turn / 2);
      const std::int64_t rows = std::min(side, order - top);
      for (std::int64_t left = 0; left <= top; left += side) {
        for (std::int64_t j = 0; j < std::min(side, order - left); ++j) {
          std::copy_n(c + (left + j) * step + top, rows, tile[j]);
        }
        for (std::int64_t i = 0; i < rows; ++i) {
          T* row = c + (top + i) * step + left;
          for (std::int64_t j = 0; j < (left == top ? i : side); ++j) row[j] = tile[j][i];
        }
      }
    }
  });
}

void mirror(const Gemm& gemm) {
  const auto fill = [&]<class T>(T) {
    fill_lower_triangle(reinterpret_cast<T*>(gemm.c), gemm.m, storage_of_c(gemm).leading);
  };
  if (gemm.dtype == float32) return fill(float{});
  if (gemm.dtype == float64) return fill(double{});
  gemm.dtype == complex64 ? fill(std::complex<float>{}) : fill(std::complex<double>{});
}

template <class T>
void inner_product(const Routines<T>& routines, const Gemm& gemm) {
  const int a_step = gemm.k == 1 ? 1 : as_int(gemm.a_steps.column);
  const int b_step = gemm.k == 1 ? 1 : as_int(gemm.b_steps.row);
  T sum{};
  if constexpr (std::is_floating_point_v<T>) {
    sum = routines.dot(as_int(gemm.k), gemm.a, a_step, gemm.b, b_step);
  } else {
    routines.dot(as_int(gemm.k), gemm.a, a_step, gemm.b, b_step, &sum);
  }
  T& c = *reinterpret_cast<T*>(gemm.c);
  c = gemm.accumulate ? c + sum : sum;
}

Gemm transposed(Gemm gemm) {
  const auto swapped = [](Steps steps) { return Steps{steps.column, steps.row}; };
  std::swap(gemm.m, gemm.n);
  std::swap(gemm.a, gemm.b);
  gemm.a_steps = swapped(std::exchange(gemm.b_steps, swapped(gemm.a_steps)));
  gemm.c_steps = swapped(gemm.c_steps);
  return gemm;
}

template <class T>
void matrix_times_column(const Routines<T>& routines, const Gemm& gemm) {
  const Storage a = storage_of_a(gemm);
  // Some libraries clear the result by multiplying it by 0, which would keep a stray NaN.
  if (!gemm.accumulate) {
    for (std::int64_t i = 0; i < gemm.m; ++i)
      reinterpret_cast<T*>(gemm.c)[i * gemm.c_steps.row] = 0;
  }
  routines.gemv(Order::row_major, transpose_if(a.transposed),
                as_int(a.transposed ? gemm.k : gemm.m), as_int(a.transposed ? gemm.m : gemm.k),
                factor<T>(true), gemm.a, as_int(a.leading), gemm.b, as_int(gemm.b_steps.row),
                factor<T>(true), gemm.c, as_int(gemm.c_steps.row));
}

/// Whether `gemm` is for the symmetric routine, which leaves the lower triangle to be filled.
bool takes_syrk(const Gemm& gemm) { return gemm.m > 1 && is_symmetric(gemm); }

template <class T>
void call_blas(const Routines<T>& routines, const Gemm& gemm) {
  if (gemm.m == 1 && gemm.n == 1) return inner_product(routines, gemm);
  if (gemm.k > 1 && gemm.n == 1) return matrix_times_column(routines, gemm);
  if (gemm.k > 1 && gemm.m == 1) return matrix_times_column(routines, transposed(gemm));
  const Storage a = storage_of_a(gemm);
  const Storage b = storage_of_b(gemm);
  const Storage c = storage_of_c(gemm);
  if (takes_syrk(gemm)) {
    routines.syrk(Order::row_major, Triangle::upper, transpose_if(a.transposed), as_int(gemm.m),
                  as_int(gemm.k), factor<T>(true), gemm.a, as_int(a.leading), factor<T>(false),
                  gemm.c, as_int(c.leading));
    return mirror(gemm);
  }
  routines.gemm(Order::row_major, transpose_if(a.transposed), transpose_if(b.transposed),
                as_int(gemm.m), as_int(gemm.n), as_int(gemm.k), factor<T>(true), gemm.a,
                as_int(a.leading), gemm.b, as_int(b.leading), factor<T>(gemm.accumulate), gemm.c,
                as_int(c.leading));
}

void through_blas(const Gemm& whole, std::int64_t limit) {
  const Cblas& library = cblas();
  for_each_part(whole, limit, [&](const Gemm& gemm) {
    if (gemm.dtype == float32) return call_blas(library.s, gemm);
    if (gemm.dtype == float64) return call_blas(library.d, gemm);
    if (gemm.dtype == complex64) return call_blas(library.c, gemm);
    call_blas(library.z, gemm);
  });
}

// ---- Through the narrow kernel

constexpr std::int64_t most_tall_columns = 32;

void narrow_gemm(const Gemm& gemm) {
  const auto fastest = cpu::best_instruction_set().narrow_gemm;
  fastest(gemm);
}

bool is_tiny(const Gemm& gemm) { return std::max({gemm.m, gemm.n, gemm.k}) <= most_narrow_columns; }

/// Few columns, and an `a` whose rows are dense.
bool is_tall(const Gemm& gemm) {
  return gemm.n > 1 && gemm.n <= most_tall_columns && gemm.m > 1 && gemm.a_steps.column == 1;
}

/// Few columns, and an `a` whose columns are dense and so short that a run of them stays in cache.
bool is_deep(const Gemm& gemm) {
  return gemm.n > 1 && gemm.n <= most_tall_columns && gemm.m > 1 && gemm.a_steps.row == 1 &&
         gemm.m * core::width_of(gemm.dtype) <= 4096;
}

/// In the time that a pass over memory takes for one element, for `share_out`.
std::int64_t effort_of(const Gemm& gemm, std::int64_t count) {
  const double terms = static_cast<double>(gemm.m * gemm.k) * static_cast<double>(gemm.n) *
                       static_cast<double>(count);
  return static_cast<std::int64_t>(std::min(terms / 16, 1e18));
}

/// For a library without threads: each of ours takes a block of the result. Blocks that are nearly
/// square read the operands the fewest times.
void through_blas_in_blocks(const Gemm& gemm, std::int64_t limit, std::int64_t threads) {
  constexpr std::int64_t least_side = 16;
  const std::int64_t effort = effort_of(gemm, 1);
  threads = std::min(threads, effort >> 16);
  std::int64_t down = 1;
  std::int64_t across = 1;
  const auto cost = [&](std::int64_t rows, std::int64_t columns) {
    return std::pair(-rows * columns, gemm.m / rows + gemm.n / columns);
  };
  const std::int64_t most_rows = std::min(std::max<std::int64_t>(gemm.m / least_side, 1), threads);
  for (std::int64_t rows = 1; rows <= most_rows; ++rows) {
    const std::int64_t columns = std::clamp<std::int64_t>(gemm.n / least_side, 1, threads / rows);
    if (cost(rows, columns) < cost(down, across)) std::tie(down, across) = std::pair(rows, columns);
  }
  if (down * across == 1) return through_blas(gemm, limit);
  cpu::share_out(down * across, effort, [&](std::int64_t block, std::int64_t end) {
    for (; block < end; ++block) {
      const std::int64_t row = block / across;
      const std::int64_t column = block % across;
      through_blas(columns_of(rows_of(gemm, gemm.m * row / down, gemm.m * (row + 1) / down),
                              gemm.n * column / across, gemm.n * (column + 1) / across),
                   limit);
    }
  });
  // The two triangles may have been rounded differently.
  if (takes_syrk(gemm)) mirror(gemm);
}

/// Cuts long sums into runs, which threads can share and which keep the rounding error small. The
/// runs depend on the extents alone.
template <class T>
void sum_in_runs(const Gemm& gemm, std::int64_t runs) {
  const std::int64_t size = gemm.m * gemm.n;
  std::vector<T> sums(static_cast<std::size_t>(runs * size));
  cpu::share_out(runs, effort_of(gemm, 1), [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t run = first; run < last; ++run) {
      Gemm part = terms_of(gemm, gemm.k * run / runs, gemm.k * (run + 1) / runs);
      part.c = reinterpret_cast<std::byte*>(&sums[run * size]);
      part.c_steps = {gemm.n, 1};
      part.accumulate = false;
      narrow_gemm(part);
    }
  });
  for (std::int64_t at = size; at < runs * size; at += size) {
    for (std::int64_t i = 0; i < size; ++i) sums[i] += sums[at + i];
  }
  for (std::int64_t i = 0; i < gemm.m; ++i) {
    for (std::int64_t j = 0; j < gemm.n; ++j) {
      T& c = reinterpret_cast<T*>(gemm.c)[i * gemm.c_steps.row + j * gemm.c_steps.column];
      c = (gemm.accumulate ? c : 0) + sums[i * gemm.n + j];
    }
  }
}

constexpr std::int64_t shortest_run = 2048;

void through_narrow_kernel(const Gemm& gemm) {
  if (is_deep(gemm) && gemm.k >= shortest_run) {
    const std::int64_t runs = std::min<std::int64_t>(gemm.k / shortest_run, 64);
    return gemm.dtype == float32 ? sum_in_runs<float>(gemm, runs) : sum_in_runs<double>(gemm, runs);
  }
  cpu::share_out(gemm.m, effort_of(gemm, 1), [&](std::int64_t first, std::int64_t last) {
    narrow_gemm(rows_of(gemm, first, last));
  });
}

/// The product, or its transpose, if the narrow kernel is the faster way.
std::optional<Gemm> narrow_form(const Gemm& gemm) {
  if (!core::is_float(gemm.dtype)) return std::nullopt;
  if (is_tiny(gemm) || is_tall(gemm) || is_deep(gemm)) return gemm;
  // The transpose is stored element by element, which only long sums make up for.
  const Gemm other = transposed(gemm);
  if (is_tall(other) ? gemm.k >= 128 : is_deep(other) && gemm.k >= shortest_run) return other;
  return std::nullopt;
}

}  // namespace

void run_on_host(const Gemm& first, const Batch& batch, std::int64_t limit) {
  if (batch.count == 1 && core::is_float(first.dtype) && is_tiny(first)) return narrow_gemm(first);
  const bool narrow = narrow_form(first).has_value();
  // Threads take whole products where there are enough to go round.
  const bool by_products = batch.count >= 4 * std::int64_t{cpu_threads()};
  const bool in_blocks = !narrow && !by_products && cblas().set_threads == nullptr;
  std::optional<BlasThreads> threads;
  if (!narrow) {
    threads.emplace(cpu_threads(), by_products || in_blocks ? BlasThreads::Owner::shardwise
                                                            : BlasThreads::Owner::library);
  }
  const std::int64_t shares = threads ? threads->count() : cpu_threads();
  const auto multiply = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const Gemm gemm = member_of(first, batch, i);
      if (const std::optional<Gemm> form = narrow_form(gemm)) {
        through_narrow_kernel(*form);
      } else if (in_blocks) {
        through_blas_in_blocks(gemm, limit, shares);
      } else {
        through_blas(gemm, limit);
      }
    }
  };
  if (!by_products) return multiply(0, batch.count);
  cpu::share_out(shares, effort_of(first, batch.count), [&](std::int64_t begin, std::int64_t end) {
    if (!narrow) BlasThreads::keep_to_this_thread();
    multiply(batch.count * begin / shares, batch.count * end / shares);
  });
}

}  // namespace shardwise::backend::blas
