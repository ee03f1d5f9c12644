// Families of cases that differ in one respect and should run at like rates; scripts/sweep looks
// for those that do not. The values are whole numbers from 0 to 3, which every dtype holds.
#include <fmt/format.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cmath>
#include <memory>

#include "bench/case.hpp"

namespace shardwise::command::bench {
namespace {

enum class Form { plain, misaligned, every_other, reversed, transposed, row, column };
enum class Work { add, sum, sum_0, sum_1, max, max_0, max_1, var_0, var_1, turn };

/// A table of any form, split by rows, with the means to know each value.
class SweptTable {
 public:
  SweptTable(const Setting& setting, DType dtype, std::int64_t rows, std::int64_t columns,
             Form form, std::uint64_t seed)
      : form_(form), seed_(seed), columns_(columns) {
    const std::int64_t stored_rows = form == Form::row ? 1 : rows;
    pitch_ = form == Form::misaligned    ? columns + 1
             : form == Form::every_other ? 2 * columns
             : form == Form::column      ? 1
             : form == Form::transposed  ? rows
                                         : columns;
    Setting narrow = setting;
    narrow.dtype = float32;
    array_ = form == Form::transposed ? random_array(narrow, {columns, rows}, seed, 1)
                                      : random_array(narrow, {stored_rows, pitch_}, seed);
    array_ = (array_ * 4).astype(uint8).astype(dtype);
    evaluate({array_});
    // The gaps of a strided view share their cache lines with its values.
    bytes_ = array_.size() * static_cast<std::int64_t>(itemsize(dtype));
    if (form == Form::misaligned) array_ = array_.slice({Range(), Range(1, {})});
    if (form == Form::every_other) array_ = array_.slice({Range(), Range({}, {}, 2)});
    if (form == Form::reversed) array_ = array_.slice({Range(), Range({}, {}, -1)});
    if (form == Form::transposed) array_ = transpose(array_);
    if (form == Form::row) array_ = setting.comm.all_gather(array_);
  }

  const Array& array() const { return array_; }
  std::int64_t bytes() const { return bytes_; }
  double at(std::int64_t row, std::int64_t column) const {
    const double value = std::floor(4 * random_value(seed_, index_of(row, column)));
    return array_.dtype() == bool_ ? std::min(value, 1.0) : value;
  }

 private:
  std::int64_t index_of(std::int64_t row, std::int64_t column) const {
    switch (form_) {
      case Form::misaligned:
        return row * pitch_ + column + 1;
      case Form::every_other:
        return row * pitch_ + 2 * column;
      case Form::reversed:
        return row * pitch_ + columns_ - 1 - column;
      case Form::transposed:
        return column * pitch_ + row;
      case Form::row:
        return column;
      case Form::column:
        return row;
      default:
        return row * pitch_ + column;
    }
  }

  Form form_;
  std::uint64_t seed_;
  std::int64_t columns_;
  std::int64_t pitch_ = 0;
  std::int64_t bytes_ = 0;
  Array array_;
};

struct Sweep {
  Work work;
  /// 0: all the elements in one column.
  std::int64_t columns = 0;
  /// If not 0, it takes the place of `columns`.
  std::int64_t rows = 0;
  Form form = Form::plain;
  std::optional<DType> dtype = {};
  /// Unset: the setting's.
  std::optional<std::int64_t> elements = {};
};

Array do_work(Work work, const Array& a, const Array& b) {
  // The mean of 16-bit floats has a range that their sum lacks.
  const bool is_narrow = a.dtype() == float16 || a.dtype() == bfloat16;
  switch (work) {
    case Work::add:
      return b + a;
    case Work::sum:
      return sum(a, {0, 1},
                 {.keepdims = true, .dtype = is_narrow ? float32 : std::optional<DType>()});
    case Work::sum_0:
      return sum(a, 0, {.keepdims = true});
    case Work::sum_1:
      return sum(a, 1, {.keepdims = true});
    case Work::max:
      return max(a, {0, 1}, {.keepdims = true});
    case Work::max_0:
      return max(a, 0, {.keepdims = true});
    case Work::max_1:
      return max(a, 1, {.keepdims = true});
    case Work::var_0:
      return var(a, 0, {.keepdims = true});
    case Work::var_1:
      return var(a, 1, {.keepdims = true});
    default:
      return transpose(a).copy();
  }
}

double expected_at(Work work, const SweptTable& a, const SweptTable* b, const Shape& result,
                   std::int64_t row, std::int64_t column) {
  if (work == Work::turn) return a.at(column, row);  // NOLINT(*-suspicious-call-argument)
  if (work == Work::add) {
    const double total = a.at(row, column) + b->at(row, column);
    return a.array().dtype() == bool_ ? std::min(total, 1.0) : total;
  }
  const std::int64_t rows = a.array().shape()[0] / result[0];
  const std::int64_t columns = a.array().shape()[1] / result[1];
  double total = 0;
  double squares = 0;
  double largest = 0;
  for (std::int64_t i = row; i < row + rows; ++i) {
    for (std::int64_t j = column; j < column + columns; ++j) {
      const double value = a.at(i, j);
      total += value;
      squares += value * value;
      largest = std::max(largest, value);
    }
  }
  if (work == Work::max || work == Work::max_0 || work == Work::max_1) return largest;
  if (work != Work::var_0 && work != Work::var_1) return total;
  const auto count = static_cast<double>(rows * columns);
  return squares / count - (total / count) * (total / count);
}

// Looks at this rank's first and last values, and a few between.
bool is_right(Work work, const SweptTable& a, const SweptTable* b, const Array& result) {
  const Array piece = result.local();
  const std::vector<std::int64_t> offset = result.local_offset();
  const std::int64_t last = piece.size() - 1;
  const std::int64_t looks = std::min<std::int64_t>(piece.size(), piece.size() > 64 ? 32 : 2);
  for (std::int64_t look = 0; look < looks; ++look) {
    const std::int64_t index = look * last / std::max<std::int64_t>(looks - 1, 1);
    const std::int64_t row = index / piece.shape()[1];
    const std::int64_t column = index % piece.shape()[1];
    const auto got = real(piece.slice({row, column})).astype(float64).item<double>();
    const double want =
        expected_at(work, a, b, result.shape(), row + offset[0], column + offset[1]);
    if (!(std::abs(got - want) <= 1e-5 * std::max(want, 1.0))) return false;
  }
  return true;
}

Trial sweep_trial(const Sweep& sweep, const Setting& setting) {
  const std::int64_t elements = sweep.elements.value_or(setting.elements);
  const std::int64_t columns =
      std::max<std::int64_t>(sweep.rows != 0 ? elements / sweep.rows : sweep.columns, 1);
  const std::int64_t rows = std::max<std::int64_t>(elements / columns, 1);
  const DType dtype = sweep.dtype.value_or(setting.dtype);
  const auto a = std::make_shared<SweptTable>(setting, dtype, rows, columns, sweep.form, 1);
  std::shared_ptr<SweptTable> b;
  if (sweep.work == Work::add) {
    b = std::make_shared<SweptTable>(setting, dtype, rows, columns, Form::plain, 2);
  }
  const auto result = std::make_shared<Array>();
  const auto run = [=] {
    *result = Array();
    *result = do_work(sweep.work, a->array(), b ? b->array() : a->array());
    evaluate({*result});
  };
  run();
  // Of a result that every rank gets, each sends its part and stores the whole.
  const bool shared = result->layout() != Layout::split && setting.comm.size() > 1;
  const auto written = result->size() * static_cast<std::int64_t>(itemsize(result->dtype())) *
                       (shared ? 2 * setting.comm.size() : 1);
  return {.run = run,
          .check = [=] { return is_right(sweep.work, *a, b.get(), *result); },
          .bytes = a->bytes() + (b ? b->bytes() : 0) + written};
}

}  // namespace

std::vector<Case> sweep_cases() {
  using Named = std::pair<const char*, Work>;
  std::vector<Case> cases;
  // A name is FAMILY/MEMBER.
  const auto add = [&](const char* group, const Named& work, const std::string& member,
                       Sweep sweep) {
    sweep.work = work.second;
    cases.push_back({.name = fmt::format("{}-{}/{}", work.first, group, member),
                     .group = fmt::format("sweep-{}", group),
                     .work = fmt::format("{}, {}", work.first, member),
                     .prepare = [sweep](const Setting& s) { return sweep_trial(sweep, s); },
                     .limit = "copy",
                     .on_request = true});
  };
  const Named plus = {"add", Work::add};
  const Named total = {"sum", Work::sum};
  const Named down = {"sum0", Work::sum_0};
  const Named across = {"sum1", Work::sum_1};

  for (const Named& work : {plus, total, Named{"max", Work::max}}) {
    for (const DType dtype : {bool_, int8, uint8, int16, uint16, int32, uint32, int64, uint64,
                              float16, bfloat16, float32, float64, complex64, complex128}) {
      add("dtypes", work, std::string(dtype_name(dtype)), {.work = {}, .dtype = dtype});
    }
  }
  for (const Named& work : {Named{"row-add", Work::add}, down, across, Named{"max0", Work::max_0},
                            Named{"max1", Work::max_1}, Named{"var0", Work::var_0},
                            Named{"var1", Work::var_1}, Named{"transpose", Work::turn}}) {
    const Form form = work.second == Work::add ? Form::row : Form::plain;
    for (const std::int64_t columns : {2, 3, 8, 17, 64, 201, 1024, 4099, 65537}) {
      add("shapes", work, fmt::format("Nx{}", columns), {{}, columns, 0, form});
    }
    for (const std::int64_t rows : {34, 6}) {
      add("shapes", work, fmt::format("{}xN", rows), {{}, 0, rows, form});
    }
  }
  for (const Named& work : {plus, total, down, across}) {
    using Way = std::pair<const char*, Form>;
    for (const auto& [name, form] :
         {Way{"plain", Form::plain}, Way{"misaligned", Form::misaligned},
          Way{"every-other", Form::every_other}, Way{"reversed", Form::reversed},
          Way{"transposed", Form::transposed}, Way{"row", Form::row},
          Way{"column", Form::column}}) {
      const bool is_broadcast = form == Form::row || form == Form::column;
      if (!is_broadcast || work == plus) add("views", work, name, {{}, 3001, 0, form});
    }
  }
  for (const Named& work : {plus, total}) {
    std::int64_t elements = 100;
    for (int power = 2; power <= 9; ++power, elements *= 10) {
      add(power < 9 ? "sizes" : "huge", work, fmt::format("1e{}", power),
          {.work = {}, .dtype = float32, .elements = elements});
    }
  }
  return cases;
}

}  // namespace shardwise::command::bench
