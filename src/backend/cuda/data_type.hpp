#pragma once

#include <library_types.h>

#include "core/dtype.hpp"

namespace shardwise::backend::cuda {

/// The name that cuBLAS and cuSOLVER have for a float or complex dtype.
inline cudaDataType data_type(DType dtype) {
  if (core::is_half(dtype)) return dtype == float16 ? CUDA_R_16F : CUDA_R_16BF;
  if (core::is_float(dtype)) return dtype == float32 ? CUDA_R_32F : CUDA_R_64F;
  return dtype == complex64 ? CUDA_C_32F : CUDA_C_64F;
}

}  // namespace shardwise::backend::cuda
