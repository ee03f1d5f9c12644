#include "files/input.hpp"

#include <fmt/format.h>
#include <shardwise/elementwise.hpp>

#include <algorithm>

#include "frame/display.hpp"
#include "frame/dtype_kind.hpp"
#include "frame/text.hpp"
#include "language/source.hpp"

namespace shardwise::command {
namespace {

[[noreturn]] void refuse_group(const File& file, const ArrayName& name) {
  constexpr std::size_t most_shown = 8;
  std::vector<std::string> datasets;
  for (const EntryInfo& entry : file.walk(name.path.empty() ? "/" : name.path)) {
    if (entry.kind == EntryKind::dataset) datasets.push_back(printable(entry.name));
  }
  if (datasets.size() > most_shown) {
    datasets.resize(most_shown);
    datasets.emplace_back("... ('shardwise ls' shows all)");
  }
  const std::string group = name.path.empty() ? name.file : name.file + ':' + name.path;
  throw FileError(fmt::format("{} is not an array; write FILE:/path. It holds {}", in_quotes(group),
                              datasets.empty() ? "no dataset" : join_words(datasets)));
}

std::string dataset_of(const File& file, const ArrayName& name) {
  return (name.path.empty() && file.format() != FileFormat::npy ? "/" : name.path) + name.fields;
}

// Brackets that hold no selection may be the end of a dataset's name, as in "/depth [m]", or hold a
// field whose quotes the shell has taken.
std::vector<IndexItem> take_selection(const File& file, ArrayName& name) {
  if (name.selection.empty()) return {};
  try {
    return parse_selection(name.selection);
  } catch (const ArgumentError&) {
    const std::string dataset = dataset_of(file, name);
    const std::string word = name.selection.substr(1, name.selection.size() - 2);
    if (file.contains(dataset + name.selection)) {
      name.path += std::exchange(name.fields, "") + name.selection;
    } else if (file.contains(dataset) && std::ranges::count(file.info(dataset).fields, word) > 0) {
      name.fields += "['" + word + "']";
    } else {
      throw;
    }
    return {};
  }
}

}  // namespace

Selection to_selection(const std::vector<AxisCut>& cuts) {
  std::vector<Selector> selectors;
  for (const AxisCut& cut : cuts) {
    if (cut.dropped) {
      selectors.emplace_back(cut.start);
    } else if (cut.count == 0) {
      selectors.emplace_back(Range(0, 0));
    } else {
      const std::int64_t stop = cut.start + (cut.count - 1) * cut.step + (cut.step > 0 ? 1 : -1);
      // A stop of -1 would count from the end.
      selectors.emplace_back(stop < 0 ? Range(cut.start, {}, cut.step)
                                      : Range(cut.start, stop, cut.step));
    }
  }
  return selectors;
}

Array element_at(const Array& x, std::int64_t flat) {
  const Shape shape = x.shape();
  const Extents index = place_in({shape.begin(), shape.end()}, flat, Extents(shape.size()));
  return x.slice(std::vector<Selector>(index.begin(), index.end())).copy();
}

void InputOptions::declare(Arguments& arguments) {
  arguments.flag("--unpack", unpack,
                 "Apply netCDF's scale, offset and missing values to any input");
  arguments.flag("--no-unpack", no_unpack, "Take the numbers of inputs as they are stored");
  arguments.flag("--allow-external", allow_external,
                 "Read external storage outside an input's folder");
}

void InputOptions::declare_block(Arguments& arguments) {
  arguments.option("--block", "N", &block, "Stream the inputs in tiles of about this many values");
}

void InputOptions::declare_join_axis(Arguments& arguments) {
  arguments.option("--join-axis", "N", &join_axis,
                   "Join the files of a pattern along this axis (default: the\n"
                   "unlimited one, or else the first)");
}

std::optional<bool> InputOptions::unpacking() const {
  if (unpack && no_unpack) throw ArgumentError("give --unpack or --no-unpack, not both");
  return unpack || no_unpack ? std::optional(unpack) : std::nullopt;
}

Array ExactValues::gaps() const { return missing.has_value() ? missing : isnan(numbers); }

Input::Input(const Communicator& comm, const std::string& text, const InputOptions& options)
    : Input(comm, find_array_name(comm, text), options) {}

Input::Input(const Communicator& comm, ArrayName name, const InputOptions& options)
    : text_(name.text()),
      file_name_(name.file),
      file_(std::make_shared<File>(File::open(comm, name.file))),
      options_(options),
      ranks_(comm.size()) {
  const std::vector<IndexItem> items = take_selection(*file_, name);
  stored_ = file_->info(dataset_of(*file_, name), {options.unpacking(), options.join_axis});
  if (stored_.kind == EntryKind::group) refuse_group(*file_, name);
  require_readable();
  try {
    select(resolve_selection(items, {stored_.shape.begin(), stored_.shape.end()}));
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("{}: {}", in_quotes(text_), error.what()));
  }
  if (!name.fields.empty() && !file_->contains(stored_.name)) {
    const std::string field = name.fields.substr(last_field(name.fields) + 2);
    own_name_ = member_of(group_of(name.path), field.substr(0, field.size() - 2));
  } else if (stored_.name != "/") {
    own_name_ = stored_.name;
  }
}

Input::Input(const Communicator& comm, const Closed& closed)
    : Input(std::make_shared<File>(File::open(comm, closed.file_name)), closed.file_name,
            closed.dataset, closed.options) {
  text_ = closed.text;
  require_readable();
  select(closed.cuts);
}

Input::Input(std::shared_ptr<const File> file, std::string file_name, const std::string& dataset,
             const InputOptions& options)
    : text_(file_name + ':' + dataset),
      file_name_(std::move(file_name)),
      file_(std::move(file)),
      own_name_(dataset),
      stored_(file_->info(dataset, {options.unpacking(), options.join_axis})),
      options_(options),
      ranks_(file_->communicator().size()) {
  select(whole_cuts({stored_.shape.begin(), stored_.shape.end()}));
}

bool Input::is_readable() const {
  return stored_.kind == EntryKind::dataset && stored_.unreadable.empty() && stored_.dtype;
}

void Input::require_readable() const {
  if (is_readable()) return;
  throw FileError(fmt::format("cannot read {}: {}", in_quotes(text_), stored_.unreadable));
}

void Input::select(std::vector<AxisCut> cuts) {
  cuts_ = std::move(cuts);
  extents_.clear();
  for (const AxisCut& cut : cuts_) {
    if (!cut.dropped) extents_.push_back(cut.count);
  }
}

Input Input::part(const std::vector<AxisCut>& cuts) const {
  std::vector<AxisCut> both = cuts_;
  std::size_t kept = 0;
  for (AxisCut& cut : both) {
    if (!cut.dropped) cut = cut.then(cuts.at(kept++));
  }
  Input smaller = *this;
  smaller.select(std::move(both));
  return smaller;
}

Input Input::part(int axis, const AxisCut& cut) const {
  std::vector<AxisCut> cuts = whole_cuts(extents_);
  cuts.at(axis) = cut;
  return part(cuts);
}

std::vector<std::string> Input::dimensions() const {
  std::vector<std::string> names;
  if (stored_.dimensions.size() != cuts_.size()) return names;
  for (std::size_t axis = 0; axis < cuts_.size(); ++axis) {
    if (!cuts_[axis].dropped) names.push_back(stored_.dimensions[axis]);
  }
  return names;
}

std::string Input::text_attribute(const std::string& key) const {
  const auto found = std::ranges::find(stored_.attributes, key, &AttributeInfo::key);
  if (found == stored_.attributes.end() || !found->unreadable.empty()) return {};
  const Attribute value = file_->attribute(stored_.name, key);
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "";
}

std::int64_t Input::size() const { return volume(extents_); }

std::optional<Extents> Input::chunks() const {
  if (!stored_.chunks) return std::nullopt;
  Extents extents;
  for (std::size_t axis = 0; axis < cuts_.size(); ++axis) {
    if (cuts_[axis].dropped) continue;
    const std::int64_t taken =
        (*stored_.chunks)[static_cast<int>(axis)] / std::abs(cuts_[axis].step);
    extents.push_back(std::max<std::int64_t>(taken, 1));
  }
  return extents;
}

std::optional<Extents> Input::shards() const {
  if (!stored_.shards || !stored_.chunks) return std::nullopt;
  Extents extents = chunks().value();
  auto extent = extents.begin();
  for (int axis = 0; axis < std::ssize(cuts_); ++axis) {
    if (!cuts_[axis].dropped) *extent++ *= (*stored_.shards)[axis] / (*stored_.chunks)[axis];
  }
  return extents;
}

Extents Input::grain(std::int64_t block) const {
  constexpr std::int64_t large_chunk = 1 << 20;
  if (const std::optional<Extents> chunk = chunks()) {
    if (!stored_.divisible_chunks) return *chunk;
    if (stored_.filters.empty()) {
      return volume(*chunk) <= large_chunk ? *chunk : run_within(*chunk, long_run(block));
    }
    // One rank inflates a chunk that is read in parts. Whole ones keep all ranks busy, which is
    // worth some more memory.
    constexpr std::int64_t bytes_for_each_rank = 64 << 20;
    const std::int64_t busy = std::clamp<std::int64_t>(size() / volume(*chunk), 1, ranks_);
    const std::int64_t bytes = volume(*chunk) * static_cast<std::int64_t>(itemsize(stored_dtype()));
    return busy > 1 && bytes <= busy * bytes_for_each_rank ? *chunk : run_within(*chunk, block);
  }
  if (!stored_.fortran_order) return run_within(extents_, long_run(block));
  const Extents run = run_within({extents_.rbegin(), extents_.rend()}, long_run(block));
  return {run.rbegin(), run.rend()};
}

void Input::require_sensible_size() const {
  // For each rank. The first takes days to read, and the second an hour to fill in.
  constexpr double most_bytes = 0x1p48;
  constexpr double most_unwritten_bytes = 0x1p40;
  constexpr double best_compression = 4096;
  const double bytes = static_cast<double>(size()) * static_cast<double>(itemsize(stored_dtype()));
  const auto held = static_cast<double>(stored_.stored_bytes);
  const bool is_hollow = stored_.storage != Storage::virtual_ &&
                         bytes - best_compression * held > most_unwritten_bytes * ranks_;
  if (!is_hollow && bytes <= most_bytes * ranks_) return;
  throw ArgumentError(fmt::format(
      "{} has shape {}, which is {}{}; that is too much to go through, so select a part of it",
      in_quotes(text_), shape_text(extents_), format_bytes(bytes),
      is_hollow ? ", though its file holds only " + format_bytes(held) : ""));
}

ReadOptions Input::reading(const std::vector<AxisCut>& cuts) const {
  if (options_.block && (*options_.block < 1 || *options_.block > std::int64_t{1} << 40))
    throw ArgumentError(fmt::format("--block takes 1 to 2^40 values, not {}", *options_.block));
  return {.device = options_.device,
          .selection = to_selection(cuts),
          .allow_external = options_.allow_external,
          .unpack = options_.unpacking(),
          .join_axis = options_.join_axis,
          .tile = options_.block};
}

Array Input::read(std::optional<int> axis) const {
  ReadOptions how = reading(cuts_);
  how.axis = axis;
  return file_->read(stored_.name, how);
}

Array Input::read(const Split& split, bool streamed) const {
  ReadOptions how = reading(cuts_);
  how.split = split;
  how.streamed = streamed;
  return file_->read(stored_.name, how);
}

Array Input::stream() const {
  ReadOptions how = reading(cuts_);
  how.streamed = true;
  return file_->read(stored_.name, how);
}

Array Input::stream_stored() const {
  ReadOptions how = reading(cuts_);
  how.streamed = true;
  if (packing()) how.unpack = false;
  return file_->read(stored_.name, how);
}

void Input::unpack_as_precisely_as(const Input& other) {
  std::optional<Packing>& own = stored_.packing;
  if (!own || !other.packing() || !own->rescales() ||
      own->scale_factor != other.packing()->scale_factor ||
      own->add_offset != other.packing()->add_offset) {
    return;
  }
  own->unpacked = promote_types(own->unpacked, other.packing()->unpacked);
}

ExactValues Input::values_of(const Array& stored) const {
  if (!packing()) return {stored};
  const Array values = unpack(stored, *packing());
  if (packing()->rescales() || is_inexact(stored.dtype()) || !is_inexact(dtype())) return {values};
  return {stored.astype(packing()->numbers), isnan(values)};
}

Array Input::read_stored(const Region& region) const {
  std::vector<AxisCut> cuts = cuts_;
  std::size_t kept = 0;
  for (AxisCut& cut : cuts) {
    if (cut.dropped) continue;
    cut.start += region.offset[kept] * cut.step;
    cut.count = region.extents[kept++];
  }
  ReadOptions how = reading(cuts);
  how.axis = region.axis;
  how.partition = region.partition;
  if (packing()) how.unpack = false;
  return file_->read(stored_.name, how);
}

}  // namespace shardwise::command
