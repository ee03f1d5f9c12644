// New arrays, random ones included.

#include <shardwise/binding.hpp>

#include "topics.hpp"

namespace shardwise::python {
namespace {

using random::Key;

void bind_random(nb::module_& m) {
  nb::class_<Key> key(m, "Key");
  key.def(nb::init<std::uint64_t>()).def_static("from_bits", Key::from_bits);
  define(key, "bits", [](const Key& own) { return own.bits(); });
  define(key, "fold_in", [](const Key& own, std::uint64_t data) { return own.fold_in(data); });
  define(key, "split", [](const Key& own, int count) { return own.split(count); });
  // As an array, a key is a run-time value under jit.
  define(key, "to_array", [](const Key& own) {
    detail::Flat flat;
    detail::flatten(flat, own);
    return flat.arrays.front();
  });
  define(m, "key_from_array", [](const Array& held) {
    return detail::rebuild<Key>({}, {&held, 1});
  });

  define(m, "uniform", [](const Key& own, const Extents& shape, const Creation& how) {
    return random::uniform(own, shape, options_of(how));
  });
  define(m, "normal", [](const Key& own, const Extents& shape, const Creation& how) {
    return random::normal(own, shape, options_of(how));
  });
  define(
      m, "randint",
      [](const Key& own, const Extents& shape, std::int64_t low, std::int64_t high,
         const Creation& how) { return random::randint(own, shape, low, high, options_of(how)); });
  define(m, "permutation", [](const Key& own, std::int64_t count, const Creation& how) {
    return random::permutation(own, count, options_of(how));
  });
  define(m, "shuffled", [](const Key& own, const Array& x, int axis) {
    return random::permutation(own, x, axis);
  });
}

}  // namespace

void bind_creation(nb::module_& m) {
  define(m, "full", [](const Extents& shape, const Scalar& value, const Creation& how) {
    return full(shape, value, options_of(how));
  });
  define(m, "full_like", [](const Array& x, const Scalar& value, const Creation& how) {
    detail::expect_common_number("full_like", value, x);
    return full_like(x, value, options_of(how));
  });
  define(m, "arange",
         [](const Scalar& start, const Scalar& stop, const Scalar& step, const Creation& how) {
           return arange(start, stop, step, options_of(how));
         });
  define(m, "linspace",
         [](double start, double stop, std::int64_t count, bool endpoint, const Creation& how) {
           return linspace(start, stop, count, {endpoint}, options_of(how));
         });
  define(m, "eye",
         [](std::int64_t rows, Maybe<std::int64_t> columns, std::int64_t k, const Creation& how) {
           return eye(rows, {columns, k}, options_of(how));
         });
  define(m, "fftfreq", [](std::int64_t n, double d, bool is_real, const Creation& how) {
    return (is_real ? fft::rfftfreq : fft::fftfreq)(n, d, options_of(how));
  });
  define(m, "expect_common_array",
         [](const std::string& caller, const Array& x, const Communicator& comm) {
           // The name outlives the call.
           const char* name = caller == "pmap"      ? "pmap"
                              : caller == "asarray" ? "asarray"
                                                    : "save_dataset";
           detail::expect_common_array(name, x, comm);
         });
  m.def("expect_common_creation", [](std::string_view text, const Communicator& comm) {
    detail::expect_common_arguments("making a split array", text, comm);
  });
  m.def("expect_common_index", [](std::string_view text, const Handle& x) {
    detail::expect_common_arguments("indexing a split array", text, x.value().communicator());
  });
  bind_random(m);
}

}  // namespace shardwise::python
