// Discrete Fourier transforms, as in `numpy.fft`.
//
// Floats of up to 32 bits and complex64 are transformed in single precision, and everything else in
// double. Results agree to rounding at any rank count, and no transform gathers an array.
//
// **Split arrays.** The result is split along the same axes as `x`. A transform of a split axis is
// Collective. It keeps the partition, or is balanced if the length changes. Any other transform is
// Matched. Along a split axis of length n on P ranks, the cost depends on the shape:
//
// | Case | Method | Redistributions |
// |---|---|---|
// | Another axis has P elements or more | That axis is split meanwhile | 2 |
// | Else n is a product of two numbers of P or more | Each line is reshaped into a matrix | 3 |
// | Else, as for a prime n | Bluestein's convolution, 2 to 2.5 times as long | 9 |
//
// On a process grid, the ranks of each line trade a split axis for another before they transform
// it. Where no axis is free, as for a 2-D array on a 2-D grid, each line transforms its axis by
// itself and the split stays.
//
// **Libraries.** A GPU uses cuFFT, which is opened on first use. The CPU uses FFTW 3. Its plans are
// estimated rather than measured, and the last 24 of each precision are kept. Your program may use
// FFTW too, and may call `fftw_cleanup()` between transforms. Shardwise then sees that the wisdom
// is gone, and plans again. So do not import wisdom after a cleanup that the same process exported
// before it. In a build without FFTW, a transform on the CPU is a DeviceError.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/creation.hpp>
#include <shardwise/export.hpp>

namespace shardwise::fft {

/// Which direction is divided by the length. `ortho` divides both by its root.
enum class Norm : int { backward, ortho, forward };

/// The options of a transform along one axis.
struct Options {
  /// The length of the signal. The input is cut, or padded with zeros, to fit it.
  std::optional<std::int64_t> n = {};
  int axis = -1;               ///< The axis that is transformed.
  Norm norm = Norm::backward;  ///< How the result is scaled.
};

/// The options of a transform along several axes.
struct NdOptions {
  /// The length along each of `axes`; -1 keeps that of the input.
  std::optional<std::vector<std::int64_t>> s = {};
  /// The axes that are transformed. If unset, they are all axes, or as many of the last as `s` has
  /// lengths.
  Axes axes = {};
  Norm norm = Norm::backward;  ///< How the result is scaled.
  /// False leaves the result split along the axes on which the transform ends, which spares the
  /// last exchange. Indices mean what they always do. A 3-D array that is split along axis 0 then
  /// takes one exchange, and ends on axis 1. One that is split along axes 0 and 1 takes two, and
  /// ends on axes 1 and 2. The inverse, with the same option, takes as many and returns to the
  /// first axes. From another split, or if an axis is shorter than a side of the grid, it may end
  /// elsewhere, and `split_axes()` says where. `shardwise eval` always keeps the split.
  bool keep_split = true;
};

/// The complex transform along one axis, and its inverse.
[[nodiscard]] SHARDWISE_API Array fft(const Array& x, const Options& options = {});
[[nodiscard]] SHARDWISE_API Array ifft(const Array& x, const Options& options = {});
/// The `n / 2 + 1` frequencies of a real signal that are not negative.
[[nodiscard]] SHARDWISE_API Array rfft(const Array& x, const Options& options = {});
/// The inverse of `rfft`. Without `n`, m frequencies give a signal of length `2 * (m - 1)`.
[[nodiscard]] SHARDWISE_API Array irfft(const Array& x, const Options& options = {});
/// The real spectrum of a Hermitian signal, of which `x` is the first half. `n` is as for `irfft`.
[[nodiscard]] SHARDWISE_API Array hfft(const Array& x, const Options& options = {});
/// The inverse of `hfft`.
[[nodiscard]] SHARDWISE_API Array ihfft(const Array& x, const Options& options = {});

/// The complex transform along several axes, and its inverse.
[[nodiscard]] SHARDWISE_API Array fftn(const Array& x, const NdOptions& options = {});
[[nodiscard]] SHARDWISE_API Array ifftn(const Array& x, const NdOptions& options = {});
/// The transform of a real signal along several axes, and its inverse. The last of the axes is the
/// real one.
[[nodiscard]] SHARDWISE_API Array rfftn(const Array& x, const NdOptions& options = {});
[[nodiscard]] SHARDWISE_API Array irfftn(const Array& x, const NdOptions& options = {});

/// The frequencies that `fft` gives for `n` samples that lie `d` apart. Made as `arange` is.
[[nodiscard]] SHARDWISE_API Array fftfreq(std::int64_t n, double d = 1,
                                          const CreateOptions& options = {});
/// The frequencies that `rfft` gives.
[[nodiscard]] SHARDWISE_API Array rfftfreq(std::int64_t n, double d = 1,
                                           const CreateOptions& options = {});

/// Rolls frequency 0 to the middle of these axes. It is split, and communicates, as `roll` does.
[[nodiscard]] SHARDWISE_API Array fftshift(const Array& x, const Axes& axes = {});
/// The inverse of `fftshift`.
[[nodiscard]] SHARDWISE_API Array ifftshift(const Array& x, const Axes& axes = {});

}  // namespace shardwise::fft
