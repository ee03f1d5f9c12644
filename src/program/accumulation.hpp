// The parts of reductions that every device must do alike. NVRTC compiles its text after that of
// scalar_math.hpp, so it includes nothing; host code includes host_accumulation.hpp.

namespace shardwise {
namespace scalar {

// ---- A sum that does not depend on the order of its terms
//
// The exponent range is cut into bins of 40 bits: bin b counts in units of 2^(40 b - 1074). A term
// is cut into one integer digit a bin by rounding to nearest from the top down, which depends on
// the term alone, and each bin adds up its digits exactly. Only the highest bin that any term
// reaches and the two below it are kept, so a term loses at most 2^-80 of the largest one. The idea
// is Demmel and Nguyen's, as in ReproBLAS.

constexpr int kept_bins = 3;
constexpr int lowest_top = 2;
constexpr int highest_top = 52;
/// The three bins up to here count NaN, inf and -inf, and push all others out.
constexpr int special_top = 55;
/// How many terms may be added between one `carry` and the next.
constexpr int terms_between_carries = 1 << 22;
/// Adding one of these to a scaled term, or to what is left of it, leaves a digit in the low bits.
constexpr double first_rounder = 0x1.8p14;
constexpr double second_rounder = 0x1.8p-26;
constexpr double third_rounder = 0x1.8p-66;

struct Bins {
  /// Brings exactly those terms below 2 that need no higher bin.
  double scale;
  /// From the top bin down. A bin's total is `high * 2^32 + low`.
  t_int64 low[kept_bins];
  t_int64 high[kept_bins];
};

SHARDWISE_SCALAR double scale_of_top(int top) {
  if (top >= highest_top) return top == highest_top ? 0x1p-1044 : 0;
  return bits_as<double>(t_uint64(2059 - 40 * top) << 52);
}

SHARDWISE_SCALAR int top_of(const Bins& bins) {
  return bins.scale == 0 ? special_top : (2098 - int(bits_of(bins.scale) >> 52)) / 40;
}

SHARDWISE_SCALAR Bins empty_bins() { return {scale_of_top(lowest_top), {0, 0, 0}, {0, 0, 0}}; }

SHARDWISE_SCALAR void shift_down(t_int64 (&totals)[kept_bins], int steps) {
  totals[2] = steps == 1 ? totals[1] : steps == 2 ? totals[0] : 0;
  totals[1] = steps == 1 ? totals[0] : 0;
  totals[0] = 0;
}

SHARDWISE_SCALAR void raise_top(Bins& bins, int top) {
  const int steps = top - top_of(bins);
  if (steps <= 0) return;
  bins.scale = scale_of_top(top);
  shift_down(bins.low, steps);
  shift_down(bins.high, steps);
}

/// Raises the top bin as far as `x` needs, and counts `x` if it is not finite.
SHARDWISE_SCALAR void make_room(Bins& bins, double x) {
  if (fabs(x * bins.scale) < 2) return;
  const bool finite = is_finite(x);
  raise_top(bins, finite ? (int(bits_of(fabs(x)) >> 52) + 52) / 40 : special_top);
  if (finite) return;
  bins.low[0] += is_nan(x) ? 1 : 0;
  bins.low[1] += x > 0 ? 1 : 0;
  bins.low[2] += x < 0 ? 1 : 0;
}

SHARDWISE_SCALAR t_int64 take_digit(double& rest, double rounder) {
  const double rounded = rest + rounder;
  rest -= rounded - rounder;
  return t_int64(bits_of(rounded) - bits_of(rounder));
}

SHARDWISE_SCALAR void add_term(Bins& bins, double x) {
  double rest = x * bins.scale;
  if (!(fabs(rest) < 2)) {
    make_room(bins, x);
    rest = bins.scale == 0 ? 0 : x * bins.scale;
  }
  bins.low[0] += take_digit(rest, first_rounder);
  bins.low[1] += take_digit(rest, second_rounder);
  bins.low[2] += take_digit(rest, third_rounder);
}

SHARDWISE_SCALAR void carry(Bins& bins) {
  for (int i = 0; i < kept_bins; ++i) {
    bins.high[i] += bins.low[i] >> 32;
    bins.low[i] &= 0xffffffffLL;
  }
}

SHARDWISE_SCALAR void merge_bins(Bins& bins, Bins other) {
  if (bins.scale != other.scale) {
    raise_top(bins, top_of(other));
    raise_top(other, top_of(bins));
  }
  for (int i = 0; i < kept_bins; ++i) {
    bins.low[i] += other.low[i];
    bins.high[i] += other.high[i];
  }
  carry(bins);
}

/// The bins' exact total, rounded once to nearest, over `divisor`.
SHARDWISE_SCALAR double quotient_of(Bins bins, double divisor) {
  carry(bins);
  if (bins.scale == 0) {
    const bool above = (bins.low[1] | bins.high[1]) != 0;
    const bool below = (bins.low[2] | bins.high[2]) != 0;
    if ((bins.low[0] | bins.high[0]) != 0 || above == below) return not_a_number<double>();
    return above ? greatest<double>() : least<double>();
  }
  // The total in base 2^40: `leading` has the sign, and the digits after it are not negative.
  t_int64 digits[kept_bins];
  t_int64 leading = 0;
  for (int i = kept_bins - 1; i >= 0; --i) {
    const t_int64 part = leading + ((bins.high[i] & 0xff) << 32) + bins.low[i];
    digits[i] = part & 0xffffffffffLL;
    leading = (bins.high[i] >> 8) + (part >> 40);
  }
  // After the first addition that rounds, lower digits can only break a tie.
  double total = double(leading) * 4;
  double unit = 0x1p-38;
  bool exact = true;
  for (int i = 0; i < kept_bins; ++i) {
    const double term = exact ? double(digits[i]) * unit : 0;
    const double sum = total + term;
    const double lost = term - (sum - total);
    const bool more = ((i < 1 ? digits[1] : 0) | (i < 2 ? digits[2] : 0)) != 0;
    total = lost != 0 && more ? sum + (lost + unit / 2) : sum;
    exact = exact && lost == 0;
    unit *= 0x1p-40;
  }
  return total / bins.scale / divisor;
}

/// Between ranks the bins travel as six words. Each is a total's low or high part, above a tag that
/// names the bin and the part. Bin b goes to words b % 3 and b % 3 + 3, so two sums are merged word
/// by word: the higher tag wins, and equal tags add.
constexpr int bin_words = 2 * kept_bins;
constexpr t_int64 word_tags = 128;

/// The bins must have been carried.
SHARDWISE_SCALAR t_int64 word_of(const Bins& bins, int word) {
  const int top = top_of(bins);
  const int below = (top + bin_words - word) % kept_bins;
  const bool high = word >= kept_bins;
  t_int64 part = 0;
  for (int i = 0; i < kept_bins; ++i) part = i != below ? part : high ? bins.high[i] : bins.low[i];
  return part * word_tags + (top - below) * 2 + (high ? 1 : 0);
}

SHARDWISE_SCALAR void add_word(Bins& bins, t_int64 word) {
  const t_int64 tag = word & (word_tags - 1);
  const t_int64 part = (word - tag) / word_tags;
  const int bin = int(tag / 2);
  raise_top(bins, bin > highest_top ? special_top : bin);
  const int below = top_of(bins) - bin;
  for (int i = 0; i < kept_bins; ++i) {
    bins.low[i] += i == below && tag % 2 == 0 ? part : 0;
    bins.high[i] += i == below && tag % 2 == 1 ? part : 0;
  }
}

}  // namespace scalar
}  // namespace shardwise
