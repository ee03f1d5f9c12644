// File's methods that read values.
#include <fmt/format.h>

#include <algorithm>

#include "array/handle.hpp"
#include "core/dtype.hpp"
#include "core/text.hpp"
#include "io/blocks.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/open_file.hpp"
#include "io/streamed_read.hpp"
#include "io/transfer/fetch.hpp"
#include "io/transfer/mpi_io.hpp"
#include "io/transfer/tiling.hpp"
#include "stream/streamed.hpp"
#include "stream/views.hpp"

namespace shardwise {
namespace {

Array unpacked_as(const Array& stored, const Packing& packing, DType dtype,
                  const std::string& mention) {
  Array values = io::unpack_as(stored, packing, dtype);
  if (values.has_value()) return values;
  throw FileError(fmt::format(
      "{} has missing values, which {} cannot hold; read it as floats, where they are NaN, or with "
      "unpacking off",
      mention, dtype_name(dtype)));
}

/// One read of one dataset. It is fetched in the order of the file; reversed axes, dropped axes
/// and Fortran's order are then views of that.
class Reading {
 public:
  Reading(io::OpenFile& file, io::Steps& steps, const InfoOptions& options)
      : file_(file), steps_(steps), options_(options) {}

  /// Local.
  void find(io::View& view, const std::string& name, bool allow_external) {
    view_ = &view;
    if (!is_last_array(view, name)) {
      view.last_array.reset();
      view.last_array = view.reader->open(name, options_);
      view.last_options = options_;
    }
    info_ = array().info();
    if (!info_.unreadable.empty() || !info_.dtype) {
      throw FileError(fmt::format("cannot read {}: {}", file_.mention(name), info_.unreadable));
    }
    if (const std::string why = allow_external ? "" : array().why_untrusted(); !why.empty()) {
      throw FileError(fmt::format("cannot read {}: {}", file_.mention(name), why));
    }
    dtype_ = array().stored_dtype();
    shape_ = core::to_dims(info_.shape);
  }

  /// Collective. find() for a name that all ranks read. Rank 0 also reads what each of them would
  /// otherwise ask for: a small array's values, or the index of the chunks.
  void find_for_all(io::View& view, const std::string& name, bool allow_external) {
    const std::optional<bool> unpack = options_.unpack;
    steps_.call().with("unpack", std::string_view(!unpack ? "unset" : *unpack ? "true" : "false"));
    if (options_.join_axis) steps_.call().with("join_axis", *options_.join_axis);
    const bool is_known = is_last_array(view, name);
    file_.read_for_all(
        steps_, [&] { find(view, name, allow_external); },
        [&] {
          if (!is_known) array().read_ahead();
        });
  }

  const core::Dims& shape() const { return shape_; }

  /// Local. Returns the shape of the result.
  core::Dims select(const std::optional<Selection>& selection) {
    slice_ = core::resolve(steps_.operation(), selection.value_or(std::vector<Selector>()), shape_);
    for (core::Stride& stride : slice_) {
      if (stride.count <= 1) stride.step = 1;
    }
    return core::sliced_extents(slice_);
  }

  /// For a call in which all ranks read the same.
  void agree_on_what_is_read() {
    core::Dims selected;
    for (const core::Stride& stride : slice_) {
      for (const std::int64_t word : {stride.start, stride.step, stride.count}) {
        selected.push_back(word);
      }
    }
    steps_.call().with("shape", shape_).with("stored", dtype_).with("selection", selected);
    is_same_everywhere_ = true;
  }

  /// Local. `box` is this rank's, of the result.
  void allocate(const core::Box& box, std::optional<DType> dtype, std::optional<Device> device) {
    wanted_ = core::dtype_or(dtype, info_.dtype.value());
    node_ = graph::allocate(device.value_or(default_device()), info_.packing ? dtype_ : wanted_,
                            in_file_order(box).extent);
  }

  /// Local. In place of `allocate` and `fetch`.
  stream::SourcePtr streamed(std::optional<DType> dtype, const Device& device,
                             const stream::Limits& limits) {
    stream::SourcePtr stored = stream::sliced(
        io::stored_source(file_.lasting_view(), std::move(view_->last_array), limits), slice_);
    const DType wanted = core::dtype_or(dtype, info_.dtype.value());
    if (!info_.packing && wanted == dtype_ && device == stored->device) return stored;
    const auto convert = [=, packing = info_.packing,
                          mention = file_.mention(info_.name)](arrays::Inputs in) {
      const Array numbers = in[0].to(device);
      return packing ? unpacked_as(numbers, *packing, wanted, mention) : numbers.astype(wanted);
    };
    return stream::blockwise(
        stream::space_of(stored),
        {.name = "read", .compute = convert, .dtype = wanted, .device = device});
  }

  /// Collective. `box_of` gives boxes of the result.
  graph::NodePtr fetch(collective::BoxOfRank box_of, bool is_shared_out) {
    const auto in_file = [&](int rank) { return in_file_order(box_of(rank)); };
    const io::Fetch plan{ascending_slice(), in_file, is_shared_out,
                         file_.access().transfer.slab_bytes};
    if (uses_mpi_io()) {
      fetch_through_mpi_io(plan);
    } else {
      fetch_independently(plan);
    }
    // The last rank has mostly read up to the end already.
    if (steps_.rank() == steps_.size() - 1 || !is_same_everywhere_)
      steps_.attempt([&] { array().verify(); });
    steps_.attempt([&] { node_ = unpacked(in_result_order(node_)); });
    file_.finish_reading(steps_);
    return node_;
  }

 private:
  io::StoredArray& array() const { return *view_->last_array; }

  bool is_last_array(const io::View& view, const std::string& name) const {
    return view.last_array && view.last_array->info().name == name &&
           view.last_options.unpack == options_.unpack &&
           view.last_options.join_axis == options_.join_axis;
  }

  bool is_still_at_its_path() const { return view_->source.file.is_at(view_->source.path); }

  /// Deferred, so that it joins the pass that uses the values.
  graph::NodePtr unpacked(const graph::NodePtr& stored) const {
    if (!info_.packing) return stored;
    const Array values =
        unpacked_as(arrays::make_array(stored), *info_.packing, wanted_, file_.mention(info_.name));
    return arrays::handle_of(steps_.operation(), values).node;
  }

  template <class Sequence>
  Sequence turned_if_fortran(Sequence sequence) const {
    if (info_.fortran_order) std::ranges::reverse(sequence);
    return sequence;
  }

  core::Slice ascending_slice() const {
    core::Slice slice = slice_;
    for (core::Stride& stride : slice) {
      if (stride.step > 0) continue;
      stride.start += (stride.count - 1) * stride.step;
      stride.step = -stride.step;
    }
    return turned_if_fortran(slice);
  }

  core::Box in_file_order(const core::Box& box) const {
    core::Box result;
    std::size_t axis = 0;
    for (const core::Stride& stride : slice_) {
      const std::int64_t offset = stride.dropped ? 0 : box.offset[axis];
      const std::int64_t extent = stride.dropped ? 1 : box.extent[axis++];
      result.offset.push_back(stride.step > 0 ? offset : stride.count - offset - extent);
      result.extent.push_back(extent);
    }
    return {turned_if_fortran(result.offset), turned_if_fortran(result.extent)};
  }

  graph::NodePtr in_result_order(graph::NodePtr node) const {
    core::Dims axes;
    for (std::int64_t axis = 0; axis < std::ssize(slice_); ++axis) axes.push_back(axis);
    if (info_.fortran_order) node = graph::permute(node, turned_if_fortran(axes));
    core::Slice view;
    bool is_whole = true;
    for (std::size_t axis = 0; axis < slice_.size(); ++axis) {
      const std::int64_t count = node->shape[axis];
      const bool reversed = slice_[axis].step < 0 && count > 0;
      view.push_back({reversed ? count - 1 : 0, reversed ? -1 : 1, count, slice_[axis].dropped});
      is_whole &= !reversed && !slice_[axis].dropped;
    }
    return is_whole ? node : graph::slice(node, view);
  }

  bool uses_mpi_io() {
    if (!is_same_everywhere_ || shape_.empty() || file_.format().id != FileFormat::hdf5 ||
        !file_.access().may_use_mpi_io(steps_, view_->source.path)) {
      return false;
    }
    // MPI-IO opens by name, and the name may have gone to a newer file since.
    bool is_possible = false;
    steps_.on_root(
        [&] { is_possible = array().contiguous_dataset() != nullptr && is_still_at_its_path(); });
    steps_.group().broadcast(&is_possible, sizeof is_possible, 0);
    return is_possible;
  }

  void fetch_through_mpi_io(const io::Fetch& plan) {
    const io::Dataset& stored = *array().contiguous_dataset();
    const auto through_hdf5 = [&](hid_t dataset, hid_t properties) {
      steps_.on_root([&] {
        if (is_still_at_its_path()) return;
        throw FileError(fmt::format("'{}' has just been replaced; read again", file_.label()));
      });
      const auto read = [&](const core::Slice& slice, std::byte* values) {
        io::read_hyperslab(dataset, stored.type().in_memory, slice, values, properties);
      };
      io::fetch(steps_, {dtype_, {}, read, true}, plan, node_);
    };
    try {
      io::with_parallel_dataset(steps_, view_->source.path, stored.info().name, io::Direction::read,
                                file_.access().transfer, through_hdf5);
    } catch (const io::StuckFile& error) {
      file_.abort(steps_, error);
    }
  }

  void fetch_independently(const io::Fetch& plan) {
    io::Stored stored{dtype_, array().grain(), [&](const core::Slice& slice, std::byte* values) {
                        array().read(slice, values);
                      }};
    if (steps_.group().node_count() == 1 && file_.access().place.system.is_local)
      stored.most_skipping_ranks = 2;
    stored.is_encoded = !stored.chunks.empty() && !info_.filters.empty();
    io::fetch(steps_, stored, plan, node_);
  }

  io::OpenFile& file_;
  io::Steps& steps_;
  InfoOptions options_;
  io::View* view_ = nullptr;
  EntryInfo info_;
  DType dtype_ = float64;  // As stored.
  DType wanted_ = float64;
  core::Dims shape_;
  core::Slice slice_;
  bool is_same_everywhere_ = false;
  graph::NodePtr node_;
};

}  // namespace

Array File::read(std::string_view name, const ReadOptions& options) const {
  io::Steps steps = impl().steps("File::read");
  const std::string full = impl_->agree_on_name(steps, name);
  impl_->settle(steps);
  io::View& view = impl_->view(steps);
  Reading reading(*impl_, steps, {options.unpack, options.join_axis});
  core::Dims shape;
  arrays::Distribution distribution;
  const Device device = options.device ? *options.device : default_device();
  bool is_broadcast = false;
  const auto box_of = [&](int rank) {
    return is_broadcast && rank != 0 ? io::no_box(shape.size()) : distribution.box(shape, rank);
  };
  reading.find_for_all(view, full, options.allow_external);
  steps.together([&] {
    shape = reading.select(options.selection);
    reading.agree_on_what_is_read();
    if (options.split) {
      if (options.split->comm() != impl_->communicator()) {
        throw ArgumentError(
            fmt::format("the array is to be split over another communicator than the one that "
                        "opened '{}'; open the file on that of its grid",
                        impl_->label()));
      }
      if (options.partition || options.axis.value_or(0) != 0) {
        throw ArgumentError("the option `split` takes the place of `axis` and `partition`");
      }
      distribution = arrays::Distribution::split(steps.operation(), *options.split, shape);
    } else if (options.axis && !shape.empty()) {
      distribution = arrays::Distribution::split(steps.operation(), impl_->communicator(),
                                                 *options.axis, options.partition, shape);

    } else if (options.partition) {
      throw ArgumentError("a partition is given, but no axis of the result is to be split");
    }
    distribution.describe(steps.call(), "axis");
    if (options.dtype) steps.call().with("dtype", *options.dtype);
    steps.call().with("on_gpu", device.platform() == Platform::gpu);
    if (options.streamed) steps.call().with("streamed in tiles of", options.tile.value_or(0));
    if (options.streamed && core::volume(shape) > 0) return;
    // What all ranks get leaves the storage once. Within a node the page cache sees to that.
    is_broadcast = !distribution.is_split() && !shape.empty() && steps.group().node_count() > 1;
    reading.allocate(box_of(steps.rank()), options.dtype, device);
  });
  if (options.streamed && core::volume(shape) > 0) {
    const stream::Limits limits = io::agree_on_limits(steps, options.tile, device);
    stream::SourcePtr source;
    steps.together([&] { source = reading.streamed(options.dtype, device, limits); });
    return stream::make_streamed(source, distribution);
  }
  Array values = arrays::make_array(reading.fetch(box_of, distribution.is_split()), distribution);
  return is_broadcast ? impl_->communicator().bcast(values) : values;
}

Array File::read_per_rank(std::string_view name, int rank, const ReadOptions& options) const {
  io::Steps steps = impl().steps("File::read_per_rank");
  const std::string full = impl_->agree_on_name(steps, name, "pieces per rank");
  impl_->settle(steps);
  io::View& view = impl_->view(steps);
  Reading reading(*impl_, steps, {options.unpack, options.join_axis});
  core::Box box;
  steps.together([&] {
    if (options.partition) throw ArgumentError("a partition is given, but pieces are read whole");
    if (options.streamed) throw ArgumentError("the ranks' pieces cannot be streamed; use read");
    reading.find(view, io::member_name(full, std::to_string(rank)), options.allow_external);
    box = core::whole_box(reading.select(options.selection));
    reading.allocate(box, options.dtype, options.device);
  });
  return arrays::make_array(reading.fetch([&](int /*rank*/) { return box; }, false),
                            arrays::Distribution::per_rank(impl_->communicator()));
}

void File::read_block(std::string_view name, Array& piece, const Block& block,
                      const ReadBlockOptions& options) const {
  io::Steps steps = impl().steps("File::read_block");
  const std::string full = impl_->agree_on_name(steps, name);
  impl_->settle(steps);
  io::View& view = impl_->view(steps);
  Reading reading(*impl_, steps, {options.unpack, options.join_axis});
  core::Box own;
  graph::NodePtr destination;
  reading.find_for_all(view, full, options.allow_external);
  steps.together([&] {
    own = io::box_of_block(steps, piece, block);
    if (reading.shape() != core::to_dims(block.global_shape)) {
      throw ArgumentError(fmt::format("{} has shape {}, but global_shape is {}",
                                      impl_->mention(full), core::to_text(reading.shape()),
                                      core::to_text(core::to_dims(block.global_shape))));
    }
    reading.select(std::nullopt);
    reading.agree_on_what_is_read();
    destination = arrays::writable_node(steps.operation(), piece);
    // Not straight into the piece, which a failure must leave as it was.
    reading.allocate(own, piece.dtype(), piece.device());
  });
  const std::vector<core::Box> boxes = io::all_gather_boxes(steps, own);
  const graph::NodePtr values = reading.fetch([&](int rank) { return boxes[rank]; }, false);
  steps.together([&] { graph::write(destination, values); });
}

}  // namespace shardwise
