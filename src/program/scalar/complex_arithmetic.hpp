// Part of scalar_math.hpp: arithmetic and comparison of complex numbers.

namespace shardwise::scalar {

// A power of 4 that brings a number of this size to where its parts neither overflow in
// `hypotenuse` nor lose digits as subnormals.
template <class T>
SHARDWISE_SCALAR T rescaling(T size) {
  return size > T(0x1p100) ? T(0x1p-4) : size < T(0x1p-100) ? T(0x1p60) : T(1);
}

template <class T>
SHARDWISE_SCALAR T real_part(Complex<T> z) {
  return z.re;
}
template <class T>
SHARDWISE_SCALAR T imag_part(Complex<T> z) {
  return z.im;
}
template <class T>
SHARDWISE_SCALAR Complex<T> conjugate(Complex<T> z) {
  return {z.re, -z.im};
}
template <class T>
SHARDWISE_SCALAR Complex<T> negative(Complex<T> z) {
  return {-z.re, -z.im};
}
template <class T>
SHARDWISE_SCALAR T absolute(Complex<T> z) {
  return hypotenuse(z.re, z.im);
}
template <class T>
SHARDWISE_SCALAR Complex<T> add(Complex<T> a, Complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class T>
SHARDWISE_SCALAR Complex<T> subtract(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class T>
SHARDWISE_SCALAR Complex<T> multiply(Complex<T> a, Complex<T> b) {
  return {SHARDWISE_ROUNDED(a.re * b.re) - SHARDWISE_ROUNDED(a.im * b.im),
          SHARDWISE_ROUNDED(a.re * b.im) + SHARDWISE_ROUNDED(a.im * b.re)};
}

// Smith's method, which does not overflow in |b|^2.
template <class T>
SHARDWISE_SCALAR Complex<T> divide(Complex<T> a, Complex<T> b) {
  const bool wide = fabs(b.re) >= fabs(b.im);
  const T large = wide ? b.re : b.im;
  const T small = wide ? b.im : b.re;
  const T ratio = small / large;
  const T scale = 1 / (large + small * ratio);
  const T scaled_re = SHARDWISE_ROUNDED(a.re * ratio);
  const T scaled_im = SHARDWISE_ROUNDED(a.im * ratio);
  const T re = wide ? a.re + scaled_im : scaled_re + a.im;
  const T im = wide ? a.im - scaled_re : scaled_im - a.re;
  const bool by_zero = fabs(b.re) + fabs(b.im) == 0;
  return {by_zero ? a.re * greatest<T>() : re * scale, by_zero ? a.im * greatest<T>() : im * scale};
}

template <class T>
SHARDWISE_SCALAR bool is_nan(Complex<T> z) {
  return is_nan(z.re) || is_nan(z.im);
}
template <class T>
SHARDWISE_SCALAR bool is_infinite(Complex<T> z) {
  return is_infinite(z.re) || is_infinite(z.im);
}
template <class T>
SHARDWISE_SCALAR bool is_finite(Complex<T> z) {
  return is_finite(z.re) && is_finite(z.im);
}

// NumPy orders complex numbers by their real parts, then by their imaginary ones.
template <class T>
SHARDWISE_SCALAR bool less(Complex<T> a, Complex<T> b) {
  return a.re == b.re ? a.im < b.im : a.re < b.re && !is_nan(a.im) && !is_nan(b.im);
}
template <class T>
SHARDWISE_SCALAR bool equal(Complex<T> a, Complex<T> b) {
  return a.re == b.re && a.im == b.im;
}
template <class T>
SHARDWISE_SCALAR bool less_equal(Complex<T> a, Complex<T> b) {
  return less(a, b) || equal(a, b);
}

template <class T>
SHARDWISE_SCALAR Complex<T> make_complex(T re, T im) {
  return {re, im};
}
template <class T>
SHARDWISE_SCALAR Complex<T> round_to_even(Complex<T> z) {
  return {rint(z.re), rint(z.im)};
}

template <class T>
SHARDWISE_SCALAR Complex<T> reciprocal(Complex<T> z) {
  const bool wide = fabs(z.im) <= fabs(z.re);
  const T large = wide ? z.re : z.im;
  const T small = wide ? z.im : z.re;
  const T ratio = small / large;
  const T size = large + small * ratio;
  const T re = (wide ? T(1) : ratio) / size;
  return {z.re == 0 && z.im == 0 ? greatest<T>() : re, (wide ? -ratio : T(-1)) / size};
}

template <class T>
SHARDWISE_SCALAR Complex<T> sign(Complex<T> z) {
  if (is_infinite(z.re) && is_infinite(z.im)) return {not_a_number<T>(), not_a_number<T>()};
  if (is_infinite(z.re)) return {sign(z.re), 0};
  if (is_infinite(z.im)) return {0, sign(z.im)};
  if (z.re == 0 && z.im == 0) return {0, 0};
  const T scale = rescaling(fmax(fabs(z.re), fabs(z.im)));
  const T size = hypotenuse(z.re * scale, z.im * scale);
  return {z.re * scale / size, z.im * scale / size};
}

}  // namespace shardwise::scalar
