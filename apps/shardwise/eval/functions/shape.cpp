#include <algorithm>
#include <array>

#include <shardwise/shardwise.hpp>

#include "eval/functions/topics.hpp"
#include "eval/subscripts.hpp"

namespace shardwise::command {
namespace {

Builtin filled(Array (*function)(const Shape&, const CreateOptions&)) {
  return {"shape, dtype=", [=](const Invocation& call) {
            const Shape shape = to_integers(call["shape"]);
            return function(shape, create_options(call, shape.size()));
          }};
}

Value call_full(const Invocation& call) {
  const Shape shape = to_integers(call["shape"]);
  CreateOptions options = create_options(call, shape.size());
  if (const auto* value = std::get_if<Array>(&call["fill_value"]); value && !options.dtype) {
    options.dtype = value->dtype();
  }
  return full(shape, to_scalar(to_number(call["fill_value"])), options);
}

Value call_arange(const Invocation& call) {
  const auto number = [&](std::string_view name) { return to_scalar(to_number(call[name])); };
  const Scalar step = call.has("step") ? number("step") : 1;
  if (!call.has("stop")) return arange(0, number("start"), step, create_options(call));
  return arange(number("start"), number("stop"), step, create_options(call));
}

Value call_linspace(const Invocation& call) {
  return linspace(to_real(call["start"]), to_real(call["stop"]), integer_argument(call, "num", 50),
                  {flag_argument(call, "endpoint", true)}, create_options(call));
}

Value call_transpose(const Invocation& call) {
  const Array a = to_array(call["a"]);
  return call.has("axes") ? transpose(a, to_axis_list(call["axes"])) : transpose(a);
}

Value call_expand_dims(const Invocation& call) {
  return expand_dims(to_array(call["a"]), axis_argument(call));
}

Builtin filled_like(const char* parameters, int value) {
  return {parameters,
          [value](const Invocation& call) {
            const Scalar fill =
                call.names("fill_value") ? to_scalar(to_number(call["fill_value"])) : Scalar(value);
            return full_like(to_array(call["a"]), fill, {.dtype = dtype_argument(call)});
          },
          rule::keeps_shape("a")};
}

Value call_eye(const Invocation& call) {
  EyeOptions form = {.k = call.has("k") ? to_integer(call["k"]) : 0};
  if (call.has("M")) form.columns = to_integer(call["M"]);
  return eye(to_integer(call["N"]), form, create_options(call));
}

Builtin along_axes(Array (*function)(const Array&, const Axes&), AxisRule axes) {
  return {
      "a, axis=",
      [=](const Invocation& call) { return function(to_array(call["a"]), axis_argument(call)); },
      std::move(axes)};
}

Value call_moveaxis(const Invocation& call) {
  return moveaxis(to_array(call["a"]), to_axis_list(call["source"]),
                  to_axis_list(call["destination"]));
}

Value call_swapaxes(const Invocation& call) {
  return swapaxes(to_array(call["a"]), to_axis(call["axis1"]), to_axis(call["axis2"]));
}

Value call_broadcast_to(const Invocation& call) {
  return broadcast_to(to_array(call["array"]), to_integers(call["shape"]));
}

Value call_reshape(const Invocation& call) {
  return reshape(to_array(call["a"]), to_integers(call["shape"]));
}

Builtin joining(Array (*function)(const std::vector<Array>&, int), bool may_flatten,
                AxisRule axes) {
  return {"arrays, axis=",
          [=](const Invocation& call) {
            std::vector<Array> arrays = to_arrays(call["arrays"]);
            if (may_flatten && call.names("axis") && !call.has("axis"))
              std::ranges::transform(arrays, arrays.begin(), ravel);
            return function(arrays, one_axis(call).value_or(0));
          },
          std::move(axes)};
}

/// A shift may be wider than 64 bits.
std::int64_t to_shift(const Value& value, std::int64_t extent) {
  const std::int64_t nearest = to_integer(value);
  const WideInteger shift = as_integer(to_number(value)).value_or(nearest);
  return static_cast<std::int64_t>(shift % std::max<std::int64_t>(extent, 1));
}

Value call_roll(const Invocation& call) {
  Array a = to_array(call["a"]);
  const auto* several = std::get_if<Sequence>(&call["shift"]);
  std::vector<std::int64_t> shifts;
  // The size is a multiple of every extent.
  for (const Value& shift : several != nullptr ? several->items() : std::vector{call["shift"]}) {
    shifts.push_back(to_shift(shift, a.size()));
  }
  if (!call.has("axis")) {
    for (const std::int64_t shift : shifts) a = roll(a, shift);
    return a;
  }
  const std::vector<int> axes = to_axis_list(call["axis"]);
  if (shifts.size() != axes.size() && shifts.size() != 1 && axes.size() != 1) {
    throw ArgumentError("roll: give one shift for each axis, or one for all");
  }
  const std::size_t count = shifts.size() == 1 ? axes.size() : shifts.size();
  for (std::size_t i = 0; i < count; ++i) {
    a = roll(a, shifts[i % shifts.size()], axes[i % axes.size()]);
  }
  return a;
}

PadWidth to_pad_width(const Value& value) {
  const std::vector<std::int64_t> widths = to_integers(value);
  if (widths.empty() || widths.size() > 2) refuse(value, "a width, or a pair of them");
  return {widths.front(), widths.back()};
}

Value call_pad(const Invocation& call) {
  PadOptions options = {
      choice_argument<PadMode>(call, "mode", {"constant", "edge", "wrap", "reflect", "symmetric"})};
  if (call.has("constant_values")) {
    if (options.mode != PadMode::constant)
      refuse(call["mode"], "'constant' beside constant_values");
    options.constant_values = to_scalar(to_number(call["constant_values"]));
  }
  std::vector<PadWidth> widths;
  const auto* rows = std::get_if<Sequence>(&call["pad_width"]);
  if (rows != nullptr && !rows->items().empty() &&
      std::holds_alternative<Sequence>(rows->items()[0])) {
    for (const Value& row : rows->items()) widths.push_back(to_pad_width(row));
  } else {
    widths.push_back(to_pad_width(call["pad_width"]));
  }
  return pad(to_array(call["array"]), widths, options);
}

Value call_diff(const Invocation& call) {
  const std::int64_t n = call.has("n") ? to_integer(call["n"]) : 1;
  return diff(to_array(call["a"]),
              {static_cast<int>(std::clamp<std::int64_t>(n, INT32_MIN, INT32_MAX)),
               one_axis(call).value_or(-1), array_argument(call, "prepend"),
               array_argument(call, "append")});
}

Value call_take(const Invocation& call) {
  return take(to_array(call["a"]), to_indices(call["indices"]), one_axis(call));
}

Value call_take_along_axis(const Invocation& call) {
  const Array a = to_array(call["arr"]);
  const bool flat = call.names("axis") && !call.has("axis");
  return take_along_axis(flat ? ravel(a) : a, to_indices(call["indices"]),
                         one_axis(call).value_or(-1));
}

Value call_compress(const Invocation& call) {
  return compress(to_array(call["condition"]), to_array(call["a"]), one_axis(call));
}

Value call_nonzero(const Invocation& call) { return tuple_of(nonzero(to_array(call["a"]))); }

Builtin triangle(Array (*function)(const Array&, std::int64_t)) {
  return {"m, k=",
          [=](const Invocation& call) {
            return function(to_array(call["m"]), integer_argument(call, "k", 0));
          },
          rule::keeps_shape("m")};
}

Value call_repeat(const Invocation& call) {
  const Array a = to_array(call["a"]);
  if (std::holds_alternative<PlainNumber>(call["repeats"]))
    return repeat(a, to_integer(call["repeats"]), one_axis(call));
  return repeat(a, to_indices(call["repeats"]), one_axis(call));
}

Value call_tile(const Invocation& call) {
  return tile(to_array(call["A"]), to_integers(call["reps"]));
}

Value call_unstack(const Invocation& call) {
  return tuple_of(unstack(to_array(call["x"]), one_axis(call).value_or(0)));
}

Value call_meshgrid(const Invocation& call) {
  return tuple_of(meshgrid(to_arrays(call["xi"], true),
                           choice_argument<Indexing>(call, "indexing", {"xy", "ij"})));
}

Value call_broadcast_arrays(const Invocation& call) {
  return tuple_of(broadcast_arrays(to_arrays(call["args"], true)));
}

Value call_sliding_window_view(const Invocation& call) {
  return sliding_window_view(to_array(call["x"]), to_integers(call["window_shape"]),
                             axis_argument(call));
}

}  // namespace

Functions shape_functions() {
  Functions table = {
      {"arange", {"start, stop=, step=, dtype=", call_arange}},
      {"array",
       {"object, dtype=",
        [](const Invocation& call) { return to_array(call["object"], dtype_argument(call)); },
        rule::elementwise}},
      {"full", {"shape, fill_value, dtype=", call_full}},
      {"linspace", {"start, stop, num=, endpoint=, *, dtype=", call_linspace}},
      {"ones", filled(ones)},
      {"zeros", filled(zeros)},
      {"eye", {"N, M=, k=, dtype=", call_eye}},
      {"full_like", filled_like("a, fill_value, dtype=", 0)},
      {"ones_like", filled_like("a, dtype=", 1)},
      {"zeros_like", filled_like("a, dtype=", 0)},

      {"astype",
       {"x, dtype",
        [](const Invocation& call) { return to_array(call["x"]).astype(to_dtype(call["dtype"])); },
        rule::elementwise}},
      {"copy", unary([](const Array& x) { return is_streamed(x) ? x.copy() : x; })},
      {"expand_dims", {"a, axis", call_expand_dims, rule::expand_dims}},
      {"transpose", {"a, axes...=", call_transpose, rule::transpose}},
      {"broadcast_to", {"array, shape", call_broadcast_to, rule::elementwise}},
      {"flip", along_axes(flip, rule::flip)},
      {"moveaxis", {"a, source, destination", call_moveaxis, rule::moveaxis}},
      {"ravel", unary(ravel, rule::keeps_shape("x"))},
      {"reshape", {"a, shape...", call_reshape, rule::keeps_shape("a")}},
      {"squeeze", along_axes(squeeze, rule::squeeze)},
      {"swapaxes", {"a, axis1, axis2", call_swapaxes, rule::swapaxes}},

      {"concatenate", joining(concatenate, true, rule::concatenate)},
      {"diff", {"a, n=, axis=, prepend=, append=", call_diff, rule::changes("a", "axis", {-1})}},
      {"pad", {"array, pad_width, mode=, *, constant_values=", call_pad, rule::pad}},
      {"roll", {"a, shift, axis=", call_roll, rule::changes("a", "axis")}},
      {"broadcast_arrays", {"args...", call_broadcast_arrays}},
      {"meshgrid", {"xi..., *, indexing=", call_meshgrid}},
      {"repeat", {"a, repeats, axis=", call_repeat, rule::changes("a", "axis")}},
      {"sliding_window_view", {"x, window_shape, axis=", call_sliding_window_view}},
      {"tile", {"A, reps", call_tile}},
      {"tril", triangle(tril)},
      {"triu", triangle(triu)},
      {"unstack", {"x, *, axis=", call_unstack}},
      {"stack", joining(stack, false, rule::stack)},

      {"compress", {"condition, a, axis=", call_compress, rule::changes("a", "axis")}},
      {"flatnonzero", unary(flatnonzero, {})},
      {"nonzero", {"a", call_nonzero}},
      {"take", {"a, indices, axis=", call_take, rule::changes("a", "axis")}},
      {"take_along_axis",
       {"arr, indices, axis=", call_take_along_axis, rule::changes("arr", "axis", {-1})}},
  };
  add_aliases(table, {{"asarray", "array"},
                      {"concat", "concatenate"},
                      {"empty", "zeros"},
                      {"empty_like", "zeros_like"},
                      {"flatten", "ravel"},
                      {"permute_dims", "transpose"}});
  return table;
}

}  // namespace shardwise::command
