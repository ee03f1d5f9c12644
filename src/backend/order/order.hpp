// Sorting, selecting and counting on one device.
//
// The CPU sorts short rows several at a time in a sorting network, and longer ones with Highway's
// vqsort, or in a build without Highway with a slower quicksort of our own. A GPU sorts short rows
// in a bitonic network, and longer ones by a radix sort.
#pragma once

#include <cstdint>

#include <shardwise/device.hpp>
#include <shardwise/dtype.hpp>
#include <variant>

#include "backend/order/device/bins.hpp"
#include "backend/order/device/steps.hpp"

namespace shardwise::backend::order {

/// Whether -0.0 and 0.0, and different NaNs, are told apart. In complex numbers they never are.
enum class Ties : bool { apart, merged };

Coding coding_of(DType dtype, Ties ties);

/// Calls `visit` with a value of the type that holds the bits of a real dtype.
template <class Visit>
void with_real_bits(DType dtype, Visit visit) {
  switch (itemsize(dtype)) {
    case 1:
      return visit(u8{});
    case 2:
      return visit(u16{});
    case 4:
      return visit(u32{});
    default:
      return visit(u64{});
  }
}

/// The same for any dtype.
template <class Visit>
void with_bits(DType dtype, Visit visit) {
  if (dtype == complex64) return visit(Pair<u32>{});
  if (dtype == complex128) return visit(Pair<u64>{});
  with_real_bits(dtype, visit);
}

/// Rows of real numbers, none of them empty.
struct Sorting {
  DType dtype;
  std::int64_t rows;
  std::int64_t length;
  /// Whether the result is the indices of a stable sort with ties merged, or the sorted values.
  bool indices;
};

using Step = std::variant<Search, Locate, Take, SplitKeys, Pick, Heads>;
using Bins = std::variant<KeyBins, EdgeBins, IntegerBins>;

// ---- The GPU's side of kernels.hpp

std::int64_t scratch_on_gpu(const Sorting& job);
void sort_on_gpu(const Device& device, const Sorting& job, const void* in, void* out, u64* scratch);
void run_on_gpu(const Device& device, DType dtype, const Step& step, std::int64_t items);
void tally_on_gpu(const Device& device, DType dtype, DType total, const Bins& bins,
                  const Tally& job);
void sieve_on_gpu(const Device& device, DType dtype, const KeyBins& bins, const Sieve& job);

// ---- On the CPU alone, for real numbers.

/// What `Pick` gives, from rows that are not sorted.
void select_on_cpu(DType dtype, const Pick& job);

/// Two sorted runs that lie end to end. Of equal elements, the first run's come first.
struct Merging {
  Coding coding;
  std::int64_t begin;
  std::int64_t middle;
  std::int64_t end;
  const void* in;
  void* out;
  const void* tags_in = nullptr;  ///< If set, 8 bytes that go with each element.
  void* tags_out = nullptr;
};
void merge_on_cpu(DType dtype, const Merging& job);

}  // namespace shardwise::backend::order
