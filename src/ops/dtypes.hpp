// The dtypes that several operations give, or work in.
#pragma once

#include "core/dtype.hpp"

namespace shardwise::ops {

/// NumPy's dtype for a sum or a product.
constexpr DType accumulated_type(DType dtype) {
  if (core::is_inexact(dtype)) return dtype;
  return core::kind_of(dtype) == core::Kind::unsigned_integer ? uint64 : int64;
}

/// NumPy's dtype for a mean.
constexpr DType mean_type(DType dtype) { return core::is_inexact(dtype) ? dtype : float64; }

/// The dtype in which the terms of one result are added up.
constexpr DType summed_as(DType dtype) { return core::is_half(dtype) ? float32 : dtype; }

/// The dtype of a total that is carried from one tile to the next.
inline DType carried_type(DType dtype) {
  return core::is_inexact(dtype) ? promote_types(dtype, float64) : dtype;
}

}  // namespace shardwise::ops
