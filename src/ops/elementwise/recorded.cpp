#include "ops/elementwise/recorded.hpp"
#include "core/dtype.hpp"
#include "ops/align.hpp"
#include "stream/streamed.hpp"

#include <algorithm>
#include <utility>

#include <shardwise/creation.hpp>

namespace shardwise::ops {
namespace {

using Numbers = std::vector<std::optional<Scalar>>;

std::vector<Operand> interleaved(std::span<const std::optional<Scalar>> numbers,
                                 arrays::Inputs inputs) {
  std::vector<Operand> operands;
  operands.reserve(numbers.size());
  std::size_t next = 0;
  for (const auto& number : numbers) {
    operands.push_back(number ? Operand(*number) : Operand(inputs[next++]));
  }
  return operands;
}

arrays::Derivative as_derivative(Rule rule, Numbers numbers) {
  if (rule == nullptr) return arrays::no_derivative;
  if (rule == zero_rule) return arrays::zero_derivative;
  return [rule, numbers = std::move(numbers)](const arrays::Backward& backward) {
    const Point at(backward, numbers);
    return at.wanted() < 0 ? Array() : rule(at);
  };
}

/// No value if an operand cannot take part.
Array streamed_combination(const char* name, arrays::Inputs inputs, stream::TileFunction compute) {
  std::vector<const arrays::Handle*> handles;
  core::Dims shape;
  for (const Array& x : inputs) {
    handles.push_back(&arrays::peek(name, x));
    check_same_device(name, inputs[0].device(), x.device());
    shape = core::broadcast_shapes(name, shape, handles.back()->shape);
  }
  const arrays::Distribution distribution = result_distribution(handles, shape);
  for (const Array& x : inputs) check_operand(name, x, distribution);
  return stream::elementwise(inputs, {name, shape, distribution, std::move(compute)});
}

}  // namespace

Point::Point(const arrays::Backward& backward, std::span<const std::optional<Scalar>> numbers)
    : backward_(backward),
      operands_(interleaved(numbers, backward.inputs)),
      first_(numbers.size() == 3 ? 1 : 0) {
  std::size_t input = 0;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (!numbers[i] && input++ == backward.input) wanted_ = static_cast<int>(i) - first_;
  }
}

Array Point::operand(int i) const {
  const DType dtype = result().dtype();
  const Array* x = given(i).array();
  if (x != nullptr)
    return x->dtype() == dtype || (core::is_complex(x->dtype()) && !core::is_complex(dtype))
               ? *x
               : x->astype(dtype);
  return full({}, *given(i).scalar(), {.dtype = dtype, .device = result().device()});
}

Array zero_rule(const Point& /*at*/) { return {}; }

Array combine(const char* name, program::Operation operation,
              std::initializer_list<const Operand*> operands, Combination node_of, Rule rule) {
  const auto compute = [=](std::initializer_list<const Operand*> given) {
    const Operands all(name, given);
    return all.result(node_of(operation, all));
  };
  const bool streams = std::ranges::any_of(operands, [](const Operand* operand) {
    return operand->array() != nullptr && stream::is_streamed(*operand->array());
  });
  if (!streams && !arrays::is_recording()) [[likely]] {
    return compute(operands);
  }
  std::vector<Array> inputs;
  Numbers numbers;
  for (const Operand* operand : operands) {
    const Scalar* number = operand->scalar();
    numbers.push_back(number != nullptr ? std::optional(*number) : std::nullopt);
    if (number != nullptr) continue;
    check_has_value(name, *operand->array());
    inputs.push_back(*operand->array());
  }
  const auto again = [compute, numbers](arrays::Inputs given) {
    const std::vector<Operand> all = interleaved(numbers, given);
    return all.size() == 2 ? compute({&all[0], &all[1]}) : compute({&all[0], &all[1], &all[2]});
  };
  if (streams) {
    if (Array result = streamed_combination(name, inputs, again); result.has_value()) return result;
  }
  return arrays::primitive(name, arrays::Replay::captured, inputs, again,
                           as_derivative(rule, std::move(numbers)));
}

Array record_map(const char* name, const Array& x, Rule rule,
                 std::function<graph::NodePtr(const graph::NodePtr&)> node_of) {
  check_has_value(name, x);
  const auto compute = [name, node_of = std::move(node_of)](arrays::Inputs given) {
    const arrays::Handle& handle = arrays::handle_of(name, given.front());
    return arrays::make_array(node_of(handle.node), handle.distribution);
  };
  if (stream::is_streamed(x)) {
    if (Array result = streamed_combination(name, {&x, 1}, compute); result.has_value())
      return result;
  }
  return arrays::primitive(name, arrays::Replay::captured, {x}, compute,
                           as_derivative(rule, Numbers(1)));
}

std::optional<double> real_number(const Operand& operand) {
  if (operand.scalar() == nullptr) return std::nullopt;
  const Scalar::Value& value = operand.scalar()->value();
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* large = std::get_if<std::uint64_t>(&value)) return static_cast<double>(*large);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

}  // namespace shardwise::ops
