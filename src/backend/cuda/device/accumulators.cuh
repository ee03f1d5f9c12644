// The running state of each reducer. A thread calls `add` for each element, in ascending order;
// then `close` once; then only `merge`. `result` is output 0, and `further` gives the others.

struct Term {
  int before = 0;    // How many the thread has taken.
  Index number = 0;  // Among all the terms of its result.
};

// What rounding took from `sum`, the rounded `a + b` (Knuth).
SHARDWISE_SCALAR double rounding_error(double a, double b, double sum) {
  const double from_b = sum - a;
  return (a - (sum - from_b)) + (b - from_b);
}

SHARDWISE_SCALAR double divided(double x, double divisor) { return divisor == 1 ? x : x / divisor; }

template <class T>
struct Sum {
  T total = 0;
  SHARDWISE_SCALAR void add(T x, Term) { total = scalar::add(total, x); }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Sum& other) { add(other.total, {}); }
  SHARDWISE_SCALAR T result(double) const { return total; }
};

template <>
struct Sum<float> {
  double total = 0;
  SHARDWISE_SCALAR void add(float x, Term) { total += double(x); }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Sum& other) { total += other.total; }
  SHARDWISE_SCALAR double result(double divisor) const { return divided(total, divisor); }
};

template <>
struct Sum<double> {
  double total = 0;
  double lost = 0;
  SHARDWISE_SCALAR void add(double x, Term) {
    const double sum = total + x;
    lost += rounding_error(total, x, sum);
    total = sum;
  }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Sum& other) {
    add(other.total, {});
    lost += other.lost;
  }
  // An infinity makes `lost` NaN.
  SHARDWISE_SCALAR double result(double divisor) const {
    return divided(scalar::is_finite(lost) ? total + lost : total, divisor);
  }
};

template <class T>
struct Product {
  T total = scalar::convert<T>(1);
  SHARDWISE_SCALAR void add(T x, Term) { total = scalar::multiply(total, x); }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Product& other) { add(other.total, {}); }
  SHARDWISE_SCALAR T result(double) const { return total; }
};

template <class T>
struct Min {
  T best = scalar::greatest<T>();
  SHARDWISE_SCALAR void add(T x, Term) { best = scalar::minimum(best, x); }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Min& other) { add(other.best, {}); }
  SHARDWISE_SCALAR T result(double) const { return best; }
};

template <class T>
struct Max {
  T best = scalar::least<T>();
  SHARDWISE_SCALAR void add(T x, Term) { best = scalar::maximum(best, x); }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Max& other) { add(other.best, {}); }
  SHARDWISE_SCALAR T result(double) const { return best; }
};

// Works on the distances from the thread's first element, so a large mean costs no digits. Once
// closed, the mean is `origin + offset`.
template <class T>
struct Moments {
  double count = 0;
  double origin = 0;
  double offset = 0;
  double squares = 0;

  SHARDWISE_SCALAR void add(T x, Term term) {
    if (term.before == 0) origin = double(x);
    const double away = double(x) - origin;
    if constexpr (scalar::same<T, float>) {
      // Plain sums: a double has digits to spare for what `close` cancels.
      offset += away;
      squares = fma(away, away, squares);
    } else {
      const double step = away - offset;  // Welford.
      offset = fma(step, 1.0 / double(term.before + 1), offset);
      squares = fma(step, away - offset, squares);
    }
  }

  SHARDWISE_SCALAR void close(int seen) {
    count = seen;
    if (scalar::same<T, float> && seen > 0) {
      const double sum = offset;
      offset = sum / count;
      squares = scalar::maximum(fma(-sum, offset, squares), 0.0);
    }
  }

  // Chan, Golub and LeVeque.
  SHARDWISE_SCALAR void merge(const Moments& other) {
    if (count == 0) {
      *this = other;
    } else if (other.count != 0) {
      const double gap = (other.origin - origin) + (other.offset - offset);
      const double step = gap * (other.count / (count + other.count));
      offset += step;
      squares += other.squares + gap * step * count;
      count += other.count;
    }
  }

  SHARDWISE_SCALAR double result(double divisor) const {
    return divided(count == 0 ? 0 : squares, divisor);
  }
  SHARDWISE_SCALAR double further(int which) const {
    const double mean = origin + offset;
    return which == 1 ? mean : which == 2 ? rounding_error(origin, offset, mean) : count;
  }
};

template <class T>
struct NanMoments : Moments<T> {
  SHARDWISE_SCALAR void add(T x, Term) {
    if (scalar::is_nan(x)) return;
    Moments<T>::add(x, {int(this->count)});
    this->count += 1;
  }
  SHARDWISE_SCALAR void close(int) { Moments<T>::close(int(this->count)); }
};

template <class T>
struct NanSum {
  Sum<T> sum;
  long long count = 0;
  SHARDWISE_SCALAR void add(T x, Term) {
    sum.add(scalar::is_nan(x) ? T(0) : x, {});
    count += scalar::is_nan(x) ? 0 : 1;
  }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const NanSum& other) {
    sum.merge(other.sum);
    count += other.count;
  }
  SHARDWISE_SCALAR double result(double divisor) const { return sum.result(divisor); }
  SHARDWISE_SCALAR long long further(int) const { return count; }
};

// NaN stands for no number yet.
template <class T, bool Largest>
struct NanExtreme {
  T best = scalar::not_a_number<T>();
  SHARDWISE_SCALAR void add(T x, Term) {
    const T ahead = Largest ? scalar::maximum(best, x) : scalar::minimum(best, x);
    best = scalar::is_nan(x) ? best : scalar::is_nan(best) ? x : ahead;
  }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const NanExtreme& other) { add(other.best, {}); }
  SHARDWISE_SCALAR T result(double) const { return best; }
};

// Until another term beats it, the answer is term 0; or none, where NaNs are skipped.
template <class T, bool Largest, bool Skips>
struct Argument {
  Offset number = Skips ? -1 : 0;
  T best = Skips ? scalar::not_a_number<T>() : Largest ? scalar::least<T>() : scalar::greatest<T>();

  static SHARDWISE_SCALAR bool beats(T x, T rival) {
    return !(Largest ? x <= rival : x >= rival) && !scalar::is_nan(Skips ? x : rival);
  }
  SHARDWISE_SCALAR void add(T x, Term term) {
    if (beats(x, best)) *this = {Offset(term.number), x};
  }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Argument& other) {
    if (beats(other.best, best) || (!beats(best, other.best) && other.number < number))
      *this = other;
  }
  SHARDWISE_SCALAR long long result(double) const { return number; }
  SHARDWISE_SCALAR T further(int) const { return best; }
};

template <class T>
struct Squares {
  Sum<T> medium;
  double small = 0;
  double large = 0;

  SHARDWISE_SCALAR void add(T x, Term) {
    const double square = double(x) * double(x);
    if constexpr (scalar::same<T, float>) {
      medium.total += square;
    } else if (square > scalar::square_limit) {
      large += (x * (1 / scalar::square_rescaling)) * (x * (1 / scalar::square_rescaling));
    } else if (square < 1 / scalar::square_limit) {
      small += (x * scalar::square_rescaling) * (x * scalar::square_rescaling);
    } else {
      medium.add(square, {});
    }
  }
  SHARDWISE_SCALAR void close(int) {}
  SHARDWISE_SCALAR void merge(const Squares& other) {
    medium.merge(other.medium);
    small += other.small;
    large += other.large;
  }
  SHARDWISE_SCALAR double result(double) const {
    return scalar::root_of_squares(small, medium.result(1), large);
  }
  SHARDWISE_SCALAR double further(int which) const {
    return which == 1 ? small : which == 2 ? medium.result(1) : large;
  }
};

// Its terms are floats, or the words of other such sums.
template <class T>
struct BinnedSum {
  scalar::Bins bins = scalar::empty_bins();

  SHARDWISE_SCALAR void add(T x, Term term) {
    if constexpr (scalar::floating<T>) {
      scalar::add_term(bins, double(x));
      if ((term.before & (scalar::terms_between_carries - 1)) == 0) scalar::carry(bins);
    } else {
      scalar::add_word(bins, x);
    }
  }
  SHARDWISE_SCALAR void close(int) { scalar::carry(bins); }
  SHARDWISE_SCALAR void merge(const BinnedSum& other) { scalar::merge_bins(bins, other.bins); }
  SHARDWISE_SCALAR double result(double divisor) const {
    return scalar::quotient_of(bins, divisor);
  }
};

template <class T>
struct BinnedWords : BinnedSum<T> {
  SHARDWISE_SCALAR long long result(double) const { return further(0); }
  SHARDWISE_SCALAR long long further(int which) const { return scalar::word_of(this->bins, which); }
};
