#include "frame/display.hpp"

#include <shardwise/shardwise.hpp>

#include <complex>
#include <sstream>

#include "frame/dtype_kind.hpp"

namespace shardwise::command {
namespace {

// Of an axis longer than twice this, a shortened print shows this many entries at each end.
constexpr std::int64_t edge = 3;

Selection along(int axis, const Range& range) {
  std::vector<Selector> selectors(axis, Range());
  selectors.emplace_back(range);
  return selectors;
}

// A local array that agrees with `x` at both ends of its axes from `axis` on. A long axis keeps
// `2 * edge + 1` entries, which is just enough for the print to shorten it.
Array corners_of(const Array& x, int axis) {
  if (axis == x.ndim()) return whole_of(x);
  if (x.shape()[axis] <= 2 * edge + 1) return corners_of(x, axis + 1);
  const Selection head = along(axis, {0, edge});
  const Selection tail = along(axis, {-edge, {}});
  const Array first = corners_of(x.slice(head), axis + 1);
  const Shape shape = first.shape();
  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  extents[axis] = 2 * edge + 1;
  Array corners = zeros(extents, {.dtype = x.dtype(), .device = Device::cpu()});
  corners.set(head, first);
  corners.set(tail, corners_of(x.slice(tail), axis + 1));
  return corners;
}

// Lengthens the hidden middle of one long axis until the print is shortened.
Array padded_past_the_limit(const Array& corners) {
  if (corners.size() > most_elements_shown) return corners;
  const Shape shape = corners.shape();
  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  const auto axis = static_cast<int>(std::ranges::max_element(extents) - extents.begin());
  extents[axis] *= most_elements_shown / corners.size() + 1;
  Array padded = zeros(extents, {.dtype = corners.dtype(), .device = Device::cpu()});
  for (const Selection& end : {along(axis, {0, edge}), along(axis, {-edge, {}})}) {
    padded.set(end, corners.slice(end));
  }
  return padded;
}

template <class T>
std::vector<Json> flat_json(const Array& x) {
  std::vector<Json> values;
  for (const T value : x.to_vector<T>()) {
    if constexpr (std::same_as<T, std::complex<double>>) {
      values.push_back(Json::object({{"real", value.real()}, {"imag", value.imag()}}));
    } else {
      values.emplace_back(value);
    }
  }
  return values;
}

Json nest(const Shape& shape, std::size_t axis, std::vector<Json>::iterator& next) {
  if (axis == shape.size()) return std::move(*next++);
  Json list = Json::array();
  for (std::int64_t i = 0; i < shape[static_cast<int>(axis)]; ++i) {
    list.push(nest(shape, axis + 1, next));
  }
  return list;
}

}  // namespace

std::string shape_text(const Shape& shape) {
  std::ostringstream text;
  text << shape;
  return text.str();
}

Json shape_json(const Shape& shape) {
  return std::vector<std::int64_t>(shape.begin(), shape.end());
}

Array whole_of(const Array& x) {
  return (x.layout() == Layout::split ? x.communicator().all_gather(x) : x.copy())
      .to(Device::cpu());
}

std::string values_text(const Array& x) {
  std::ostringstream text;
  text << (x.size() <= most_elements_shown ? whole_of(x) : padded_past_the_limit(corners_of(x, 0)));
  return text.str();
}

Json values_json(const Array& x) {
  if (x.size() == 0) return Json::array();
  std::vector<Json> flat = with_widest_type(x.dtype(), [&]<class T>(T) { return flat_json<T>(x); });
  auto next = flat.begin();
  return nest(x.shape(), 0, next);
}

}  // namespace shardwise::command
