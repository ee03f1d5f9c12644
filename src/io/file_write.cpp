// File's methods that write values.
#include <fmt/format.h>

#include <algorithm>
#include "array/handle.hpp"
#include "collective/common_value.hpp"
#include "collective/pieces.hpp"
#include "core/text.hpp"
#include "io/blocks.hpp"
#include "io/open_file.hpp"
#include "io/pending_writes.hpp"
#include "io/transfer/tiling.hpp"
#include "stream/streamed.hpp"

namespace shardwise {
namespace {

/// `x`, if there is no root. Otherwise it is collective, and gives the root's array there and a
/// stand-in without memory elsewhere.
Array source_array(io::Steps& steps, const Array& x, std::optional<int> root) {
  if (!root) return x;
  const auto [node, description] =
      collective::describe_root(steps.group(), steps.call().with("root", *root), x, *root);
  return arrays::make_array(
      node ? node
           : graph::constant(description.device(), description.dtype(), description.shape(), 0));
}

void refuse_root(const WriteOptions& options) {
  if (options.root) throw ArgumentError("the option `root` does not apply to this call");
}

/// Null unless the write is to pull `x` through in tiles.
stream::SourcePtr streamed_source(const Array& x, std::optional<int> root) {
  return !root && stream::is_streamed(x) ? stream::own_source(x) : nullptr;
}

/// Evaluates what `source_array` gave, unless it is streamed, and adds it to the call.
const arrays::Handle& whole_array(io::OpenFile& file, io::Steps& steps, const Array& x,
                                  std::optional<int> root) {
  const bool streams = streamed_source(x, root) != nullptr;
  const arrays::Handle& handle = (streams ? arrays::peek : arrays::handle_of)(steps.operation(), x);
  const arrays::Distribution& distribution = handle.distribution;
  if (distribution.layout() == Layout::per_rank) {
    throw ArgumentError(
        "the array differs from rank to rank; make it one with join or all_reduce, store the "
        "ranks' blocks with write_block, or keep every rank's with write_per_rank");
  }
  steps.call().with("shape", handle.shape).with("dtype", handle.node->dtype);
  if (distribution.is_split()) {
    if (distribution.communicator() != file.communicator()) {
      throw ArgumentError(
          fmt::format("the array is split over another communicator than the one that opened '{}'",
                      file.label()));
    }
    distribution.describe(steps.call(), "split_axis");
  }
  steps.call().with("on_gpu", handle.node->device.platform() == Platform::gpu);
  if (streams) steps.call().with("streamed", true);
  if (root || streams) return handle;
  graph::evaluate(handle.node);
  if (!distribution.is_split()) {
    collective::expect_common_contents(steps.operation(), handle.node, file.communicator());
  }
  return handle;
}

/// Checks the options, and adds them to the call.
io::Target planned_target(io::OpenFile& file, io::Steps& steps, const std::string& name,
                          DType dtype, const core::Dims& shape, const WriteOptions& options,
                          std::optional<int> growing_axis = {}) {
  const auto text = [](const std::optional<Shape>& box) {
    return box ? core::to_text(core::to_dims(*box)) : "None";
  };
  std::string given = fmt::format(
      "gzip={} zstd={} chunks={} shards={} checksum={} overwrite={} dimensions=", options.gzip,
      options.zstd, text(options.chunks), text(options.shards), options.checksum,
      options.overwrite);
  for (const std::string& dimension : options.dimensions) given += core::quote(dimension);
  steps.call().with("options", std::string_view(given));
  if (options.gzip != 0 || options.zstd != 0 || options.chunks || options.checksum) {
    file.require_names("chunks, compression or checksums");
  }
  if (!options.dimensions.empty()) file.require_names("names of dimensions");
  return io::plan_target(name, dtype, shape, options, file.format().chunking, growing_axis);
}

/// Collective. Tells the others of rank 0's.
void share_target(io::Steps& steps, io::Target& target) {
  target = io::to_target(io::Words(steps.group().broadcast(io::to_words(target).text(), 0)));
}

/// Collective. Carries out rank 0's plan for a new array, and tells the others of it.
void share_plan(io::OpenFile& file, io::Steps& steps, const std::string& name, io::Target& target) {
  file.forget_declared(name);
  steps.on_root([&] { file.writer().apply_plan(); });
  share_target(steps, target);
}

void store_pieces(io::OpenFile& file, io::Steps& steps, const io::Target& target,
                  const io::Pieces& pieces) {
  if (io::is_empty(pieces.region)) return;
  if (file.access().transfer.background)
    return io::store_in_background(file, steps, target, pieces);
  file.writer().store(steps, target, pieces);
}

/// On rank 0. Frees `name` for write_per_rank, which replaces only a group such as it makes.
void make_room_for_ranks(io::Writer& writer, const std::string& name, bool overwrite) {
  io::Reader& file = writer.contents();
  if (name == "/") throw ArgumentError("the ranks' arrays need a name, such as \"x\"");
  if (!file.contains(name)) return;
  const EntryInfo old = file.describe(name, {.unpack = false});
  const bool is_group = old.kind == EntryKind::group && old.link == LinkKind::hard;
  const std::vector<std::string> members =
      is_group ? file.members(name) : std::vector<std::string>();
  bool holds_only_ranks = is_group;
  for (std::size_t rank = 0; rank < members.size() && holds_only_ranks; ++rank) {
    const std::string member = std::to_string(rank);
    holds_only_ranks =
        std::ranges::binary_search(members, member) &&
        file.describe(io::member_name(name, member), {.unpack = false}).kind == EntryKind::dataset;
  }
  writer.require_room(name, overwrite, holds_only_ranks);
  writer.remove(name);
}

/// On rank 0. Writer::resizable, for an axis that may count from the end or be missing. `axis`
/// then counts from the front.
io::Target resizable(io::OpenFile& file, const io::StoredArray& array, int& axis, bool grows) {
  const EntryInfo& info = array.info();
  const int axes = static_cast<int>(info.shape.size());
  if (!info.unreadable.empty()) {
    throw FileError(fmt::format("cannot change {}: {}", file.mention(info.name), info.unreadable));
  }
  if (axis < -axes || axis >= axes) {
    throw ArgumentError(fmt::format("{} has shape {}, and no axis {}", file.mention(info.name),
                                    core::to_text(core::to_dims(info.shape)), axis));
  }
  if (axis < 0) axis += axes;
  return file.writer().resizable(info.name, axis, grows);
}

void refuse_declared(io::OpenFile& file, const std::string& name) {
  if (!file.declared().contains(name)) return;
  throw FileError(fmt::format("{} has a fixed length until its regions are written and committed",
                              file.mention(name)));
}

void require_appended_reads_back(const io::OpenFile& file, const EntryInfo& info, DType dtype) {
  if (!info.packing) return;
  const DType stored = info.packing->stored;
  if (info.packing->rescales()) {
    throw ArgumentError(fmt::format(
        "{} is packed, so what is appended would read back as other values; append (x - "
        "add_offset) / scale_factor as {}, with the fill value for NaN, and set .packed (in C and "
        "Fortran, open the file with unpacking off)",
        file.mention(info.name), dtype_name(stored)));
  }
  if (core::is_inexact(dtype) && !core::is_inexact(stored)) {
    throw ArgumentError(
        fmt::format("{} holds {} but the array is {}; put the fill value in place of each NaN, and "
                    "then cast it with astype",
                    file.mention(info.name), dtype_name(stored), dtype_name(dtype)));
  }
}

/// Collective. Stores a split or local array from `offset` on. A local one is the root's.
void store_whole(io::OpenFile& file, io::Steps& steps, io::Target target, const arrays::Handle& x,
                 core::Dims offset, std::optional<int> root) {
  const int holder = root.value_or(0);
  graph::NodePtr node = x.node;
  if (x.shape.empty()) {
    // With no axes there would be no empty box for the other ranks to hold.
    target.shape = {1};
    offset = {0};
    node = graph::permute(node, {-1});
  }
  const bool is_split = x.distribution.is_split();
  core::Box region{offset, is_split ? x.shape : node->shape};
  const auto stores = [&](int rank) {
    return is_split ? x.distribution.is_first_replica(rank) : rank == holder;
  };
  const auto box_of = [&](int rank) {
    if (!stores(rank)) return io::no_box(offset.size());
    if (!is_split) return region;
    core::Box box = x.distribution.box(x.shape, rank);
    for (std::size_t i = 0; i < offset.size(); ++i) box.offset[i] += offset[i];
    return box;
  };
  if (!stores(steps.rank())) node = graph::slice(node, io::no_box(offset.size()));
  store_pieces(file, steps, target, {region, box_of, node});
}

/// Collective. An edit whose `prepare` makes room for a split or local array, and gives its offset.
void edit_and_store(io::OpenFile& file, io::Steps& steps, io::Steps::Work check,
                    io::Steps::Work plan, core::FunctionRef<core::Dims()> prepare,
                    const io::Target& target, const Array& x, std::optional<int> root) {
  const stream::SourcePtr streamed = streamed_source(x, root);
  core::Dims offset;
  file.edit(steps, check, plan, [&] {
    offset = prepare();
    if (!streamed)
      store_whole(file, steps, target, arrays::peek(steps.operation(), x), offset, root);
  });
  if (streamed) io::store_streamed(file, steps, target, streamed, offset);
}

void require_dtype(const io::OpenFile& file, const std::string& name, DType held, DType given) {
  if (held == given) return;
  throw ArgumentError(fmt::format("{} holds {} but the array is {}; cast it with astype",
                                  file.mention(name), dtype_name(held), dtype_name(given)));
}

void require_appendable(const io::OpenFile& file, const std::string& name, const io::Target& target,
                        const arrays::Handle& x, int axis) {
  core::Dims expected = target.shape;
  if (expected.size() == x.shape.size()) expected[axis] = x.shape[axis];
  if (expected != x.shape) {
    throw ArgumentError(fmt::format("{} has shape {} but the array has {}; only axis {} may differ",
                                    file.mention(name), core::to_text(target.shape),
                                    core::to_text(x.shape), axis));
  }
  require_dtype(file, name, target.dtype, x.node->dtype);
}

}  // namespace

void File::write(std::string_view name, const Array& x, const WriteOptions& options) & {
  io::Steps steps = impl().steps("File::write");
  const std::string full = impl_->agree_on_name(steps, name);
  impl_->settle(steps, full, options.dimensions);
  const Array source = source_array(steps, x, options.root);
  const arrays::Handle* handle = nullptr;
  io::Target target;
  const auto check = [&] {
    handle = &whole_array(*impl_, steps, source, options.root);
    target = planned_target(*impl_, steps, full, handle->node->dtype, handle->shape, options);
  };
  const auto plan = [&] { impl_->writer().create_array(target, options.overwrite); };
  const auto prepare = [&] {
    share_plan(*impl_, steps, full, target);
    return core::Dims(target.shape.size(), 0);
  };
  edit_and_store(*impl_, steps, check, plan, prepare, target, source, options.root);
}

void File::write_block(std::string_view name, const Array& piece, const Block& block,
                       const WriteOptions& options) & {
  io::Steps steps = impl().steps("File::write_block");
  const std::string full = impl_->agree_on_name(steps, name);
  impl_->settle(steps, full, options.dimensions);
  core::Box own;
  graph::NodePtr node;
  io::Target target;
  steps.together([&] {
    refuse_root(options);
    own = io::box_of_block(steps, piece, block);
    node = graph::evaluate(arrays::handle_of(steps.operation(), piece).node);
    target = planned_target(*impl_, steps, full, node->dtype, core::to_dims(block.global_shape),
                            options);
    steps.call().with("global_shape", target.shape).with("dtype", target.dtype);
    steps.call().with("on_gpu", node->device.platform() == Platform::gpu);
  });
  const std::vector<core::Box> boxes = io::all_gather_boxes(steps, own);
  io::require_exact_cover(steps, target.shape, boxes);
  const auto plan = [&] { impl_->writer().create_array(target, options.overwrite); };
  impl_->edit(
      steps, [] {}, plan,
      [&] {
        share_plan(*impl_, steps, full, target);
        const auto box_of = [&](int rank) { return boxes[rank]; };
        store_pieces(*impl_, steps, target, {core::whole_box(target.shape), box_of, node});
      });
}

void File::write_per_rank(std::string_view name, const Array& x, const WriteOptions& options) & {
  io::Steps steps = impl().steps("File::write_per_rank");
  const std::string full = impl_->agree_on_name(steps, name, "pieces per rank");
  impl_->settle(steps, full);
  graph::NodePtr node;
  io::Target own;
  steps.together([&] {
    refuse_root(options);
    node = graph::evaluate(arrays::handle_of(steps.operation(), x).node);
    if (!options.dimensions.empty())
      throw ArgumentError("the ranks' arrays have no dimensions in common");
    own = planned_target(*impl_, steps, io::member_name(full, std::to_string(steps.rank())),
                         node->dtype, node->shape, options);
    steps.call().with("on_gpu", node->device.platform() == Platform::gpu);
  });
  std::vector<io::Target> targets;
  for (std::string& text : steps.group().all_gather(io::to_words(own).text())) {
    targets.push_back(io::to_target(io::Words(std::move(text))));
  }
  const auto plan = [&] {
    make_room_for_ranks(impl_->writer(), full, options.overwrite);
    for (io::Target& target : targets) impl_->writer().create_array(target, false);
  };
  impl_->edit(
      steps, [] {}, plan,
      [&] {
        impl_->forget_declared(full);
        io::Words words;
        steps.on_root([&] {
          impl_->writer().apply_plan();
          for (const io::Target& target : targets) words.put_text(io::to_words(target).text());
        });
        words = io::Words(steps.group().broadcast(words.text(), 0));
        for (io::Target& target : targets) target = io::to_target(io::Words(words.take_text()));
        impl_->writer().store_per_rank(steps, targets, node);
      });
}

void File::append(std::string_view name, const Array& x, const AppendOptions& options) & {
  io::Steps steps = impl().steps("File::append");
  const std::string full = impl_->agree_on_name(steps, name, "axis that can grow");
  impl_->settle(steps, full, options.dimensions);
  const Array source = source_array(steps, x, options.root);
  const arrays::Handle* handle = nullptr;
  int axis = 0;
  io::Target target;
  const auto check = [&] {
    handle = &whole_array(*impl_, steps, source, options.root);
    refuse_declared(*impl_, full);
    if (handle->shape.empty()) {
      throw ArgumentError("a 0-d array has no axis to append along; reshape it to (1,)");
    }
    axis = core::resolve_axis(steps.operation(), options.axis, handle->shape.size());
    steps.call().with("axis", axis);
    const WriteOptions storage{.gzip = options.gzip,
                               .chunks = options.chunks,
                               .checksum = options.checksum,
                               .dimensions = options.dimensions,
                               .zstd = options.zstd};
    target = planned_target(*impl_, steps, full, handle->node->dtype, handle->shape, storage, axis);
  };
  const auto plan = [&] {
    io::Writer& writer = impl_->writer();
    io::Reader& contents = writer.contents();
    if (!contents.contains(full) ||
        (full == "/" && contents.describe(full, {}).kind == EntryKind::group)) {
      return writer.create_array(target, false);
    }
    {
      const std::unique_ptr<io::StoredArray> old = contents.open(full, {});
      target = resizable(*impl_, *old, axis, true);
      if (!options.packed) require_appended_reads_back(*impl_, old->info(), handle->node->dtype);
    }
    require_appendable(*impl_, full, target, *handle, axis);
    target.shape[axis] += handle->shape[axis];
    writer.resize(target);
  };
  const auto prepare = [&] {
    share_target(steps, target);
    core::Dims offset(target.shape.size(), 0);
    offset[axis] = target.shape[axis] - handle->shape[axis];
    return offset;
  };
  edit_and_store(*impl_, steps, check, plan, prepare, target, source, options.root);
}

void File::truncate(std::string_view name, std::int64_t extent, const TruncateOptions& options) & {
  io::Steps steps = impl().steps("File::truncate");
  const std::string full = impl_->agree_on_name(steps, name, "axis that can shrink");
  impl_->settle(steps);
  const auto check = [&] {
    steps.call().with("extent", extent).with("axis", options.axis);
    refuse_declared(*impl_, full);
  };
  const auto plan = [&] {
    int axis = options.axis;
    io::Target target =
        resizable(*impl_, *impl_->writer().contents().open(full, {.unpack = false}), axis, false);
    core::Dims& shape = target.shape;
    if (extent < 0 || extent > shape[axis]) {
      throw ArgumentError(fmt::format("axis {} of {} has {} entries, so it cannot be cut to {}",
                                      axis, impl_->mention(full), shape[axis], extent));
    }
    shape[axis] = extent;
    impl_->writer().resize(target);
  };
  impl_->edit(steps, check, plan, [] {});
}

void File::declare(std::string_view name, const Shape& shape, DType dtype,
                   const WriteOptions& options) & {
  io::Steps steps = impl().steps("File::declare");
  const std::string full = impl_->agree_on_name(steps, name);
  impl_->settle(steps, full, options.dimensions);
  io::Target target;
  const auto check = [&] {
    refuse_root(options);
    core::check_extents(steps.operation(), core::to_dims(shape));
    steps.call().with("shape", core::to_dims(shape)).with("dtype", dtype);
    target = planned_target(*impl_, steps, full, dtype, core::to_dims(shape), options);
  };
  const auto plan = [&] { impl_->writer().create_array(target, options.overwrite); };
  impl_->edit(steps, check, plan, [&] {
    share_plan(*impl_, steps, full, target);
    impl_->declared().emplace(full, io::Declared{target});
  });
}

void File::write_region(std::string_view name, const Array& x,
                        const std::vector<std::int64_t>& offset, const RegionOptions& options) & {
  io::Steps steps = impl().steps("File::write_region");
  const std::string full = impl_->agree_on_name(steps, name);
  impl_->settle(steps, full);  // Two regions may meet in one chunk.
  const Array source = source_array(steps, x, options.root);
  const arrays::Handle* handle = nullptr;
  io::Declared* declared = nullptr;
  core::Box region;
  const auto check = [&] {
    const auto found = impl_->declared().find(full);
    if (found == impl_->declared().end()) {
      throw ArgumentError(fmt::format("{} has not been made by declare() since the last commit",
                                      impl_->mention(full)));
    }
    declared = &found->second;
    handle = &whole_array(*impl_, steps, source, options.root);
    require_dtype(*impl_, full, declared->target.dtype, handle->node->dtype);
    region = io::box_within(declared->target.shape, offset, handle->shape);
    steps.call().with("offset", region.offset);
    if (const auto index = declared->written.overlap(region)) {
      throw ArgumentError(fmt::format("index {} of {} is written already; regions may not overlap",
                                      core::to_text(*index), impl_->mention(full)));
    }
  };
  io::Target target;
  const auto prepare = [&] {
    declared->written.add(region);
    target = declared->target;
    return region.offset;
  };
  edit_and_store(
      *impl_, steps, check, [] {}, prepare, target, source, options.root);
}

}  // namespace shardwise
