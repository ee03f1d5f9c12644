// The methods of Grid and Split that involve no array.
#include "comm/grid.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <shardwise/error.hpp>

#include "comm/group_state.hpp"
#include "comm/mpi_check.hpp"
#include "core/dims.hpp"

namespace shardwise {

struct Grid::State {
  Communicator comm;
  std::vector<int> extents;
};

namespace comm {
namespace {

void choose_extents(std::vector<int>& extents, int ranks) {
  int left = extents.empty() || extents.size() > core::max_axes ? 0 : ranks;
  for (const int extent : extents) {
    if (extent != 0) left = extent > 0 && left % extent == 0 ? left / extent : 0;
  }
  if (left == 0 || (left > 1 && std::ranges::count(extents, 0) == 0)) {
    throw ArgumentError(fmt::format(
        "Grid: the extents ({}) do not fit {} ranks; give 1 to {} extents whose product "
        "is the number of ranks, with 0 for any that is to be chosen",
        fmt::join(extents, ", "), ranks, core::max_axes));
  }
  check_mpi(MPI_Dims_create(ranks, static_cast<int>(extents.size()), extents.data()),
            "MPI_Dims_create");
}

std::vector<std::shared_ptr<Group>> make_lines(Group& group, const std::vector<int>& extents) {
  std::vector<std::shared_ptr<Group>> lines;
  int stride = group.size();
  for (const int extent : extents) {
    stride /= extent;
    const int coordinate = group.rank() / stride % extent;
    lines.push_back(extent == group.size()
                        ? nullptr
                        : make_group(*group.state().job,
                                     split_ranks(group, group.rank() - coordinate * stride, 0)));
  }
  return lines;
}

Grid cartesian_grid(MPI_Comm cartesian) {
  const Communicator comm(cartesian);
  const std::vector<int> extents = topology_of(comm).extents;
  if (!extents.empty()) return {comm, extents};
  comm.close();
  throw ArgumentError(
      "Grid: the communicator has no Cartesian topology; pass one from MPI_Cart_create, or give a "
      "Communicator and the extents");
}

}  // namespace

Grid Access::grid(const Communicator& comm, std::vector<int> extents) {
  Grid grid;
  grid.state_ = std::make_shared<Grid::State>(Grid::State{comm, std::move(extents)});
  return grid;
}

Topology topology_of(const Communicator& comm) {
  int count = MPI_UNDEFINED;
  check_mpi(MPI_Topo_test(comm.native(), &count), "MPI_Topo_test");
  if (count != MPI_CART) return {};
  check_mpi(MPI_Cartdim_get(comm.native(), &count), "MPI_Cartdim_get");
  Topology found = {std::vector<int>(count), std::vector<int>(count)};
  std::vector<int> coordinates(count);
  check_mpi(MPI_Cart_get(comm.native(), count, found.extents.data(), found.periods.data(),
                         coordinates.data()),
            "MPI_Cart_get");
  return found;
}

Grid grid_of(const Communicator& comm) { return Access::grid(comm, {comm.size()}); }

bool is_line_of(const Communicator& part, const Communicator& whole) {
  return part == whole ||
         std::ranges::any_of(group_of(whole).state().grid_lines, [&](const auto& grid) {
           return std::ranges::any_of(
               grid.second, [&](const auto& line) { return line.get() == &group_of(part); });
         });
}

void refuse_cartesian(std::string_view operation, const Communicator& comm,
                      std::string_view remedy) {
  const std::vector<int> extents = topology_of(comm).extents;
  if (extents.size() < 2 || comm.size() == 1) return;
  throw ArgumentError(
      fmt::format("{}: the communicator is a Cartesian grid of {} ranks, but this call takes them "
                  "to lie in one line; {}",
                  operation, fmt::join(extents, " x "), remedy));
}

}  // namespace comm

Grid::Grid(const Communicator& comm, std::vector<int> extents) {
  comm::Group& group = comm::group_of(comm);
  comm::Call call("Grid");
  group.prepare(call, [&] {
    comm::choose_extents(extents, comm.size());
    call.with("extents", core::Dims(extents.begin(), extents.end()));
  });
  if (auto& known = group.state().grid_lines; !known.contains(extents)) {
    group.move_data([&] { known.emplace(extents, comm::make_lines(group, extents)); });
  }
  *this = comm::Access::grid(comm, std::move(extents));
}

Grid::Grid(MPI_Comm cartesian) : Grid(comm::cartesian_grid(cartesian)) {}

const Communicator& Grid::comm() const { return state_->comm; }

const std::vector<int>& Grid::extents() const { return state_->extents; }

std::vector<int> Grid::coordinates() const {
  std::vector<int> coordinates(extents().size());
  int rank = comm().rank();
  for (std::size_t d = coordinates.size(); d-- > 0; rank /= extents()[d]) {
    coordinates[d] = rank % extents()[d];
  }
  return coordinates;
}

Communicator Grid::line(int along) const {
  if (along < 0 || along >= std::ssize(extents())) {
    throw ArgumentError(fmt::format("line: the grid has dimensions 0 to {}, but not {}",
                                    extents().size() - 1, along));
  }
  if (extents()[along] == comm().size()) return comm();
  return comm::communicator_of(*comm::group_of(comm()).state().grid_lines.at(extents())[along]);
}

bool operator==(const Grid& a, const Grid& b) {
  return a.comm() == b.comm() && a.extents() == b.extents();
}

Split::Split(const Communicator& comm, int axis) : Split(comm::grid_of(comm), {axis}) {}

Split::Split(const Communicator& comm, int axis, Partition partition)
    : Split(comm::grid_of(comm), {axis}, {std::move(partition)}) {}

Split::Split(Grid grid, std::vector<std::optional<int>> axes)
    : Split(std::move(grid), std::move(axes), {}) {}

Split::Split(Grid grid, std::vector<std::optional<int>> axes, std::vector<Partition> partitions)
    : grid_(std::move(grid)), axes_(std::move(axes)), partitions_(std::move(partitions)) {}

int Split::axis() const {
  std::vector<int> named;
  for (const std::optional<int> axis : axes_) {
    if (axis) named.push_back(*axis);
  }
  if (named.size() == 1) return named[0];
  throw ArgumentError(
      fmt::format("Split: {} axes are split, not one; use axes() and partitions()", named.size()));
}

std::optional<Partition> Split::partition() const {
  axis();
  return partitions_.empty() ? std::nullopt : std::optional(partitions_[0]);
}

}  // namespace shardwise
