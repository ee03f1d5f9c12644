// Zarr 3. A transaction works in a new folder, which for an update starts as hard links to the old
// one's files. Each file of values is written by one rank, whole.
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include <set>
#include "core/text.hpp"
#include "io/conventions/dimensions.hpp"
#include "io/disk/folder_transaction.hpp"
#include "io/format/format.hpp"
#include "io/same_file.hpp"
#include "io/zarr/attributes.hpp"
#include "io/zarr/catalog.hpp"
#include "io/zarr/chunks.hpp"
#include "io/zarr/documents.hpp"

namespace shardwise::io {
namespace {

Json zarr_part(const char* name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

Json zarr_list(const core::Dims& extents) {
  return std::vector<std::int64_t>(extents.begin(), extents.end());
}

// Only codecs of the standard, which every reader has. It has no shuffle outside Blosc.
Json zarr_codecs(const Target& target) {
  const Json bytes = zarr_part("bytes", {{"endian", "little"}});
  const Json checksum = {{"name", "crc32c"}};
  Json codecs = Json::array({bytes});
  for (const Codec& codec : target.codecs) {
    if (codec.kind == CodecKind::zlib)
      codecs.push_back(zarr_part("gzip", {{"level", codec.level}}));
    if (codec.kind == CodecKind::zstd) {
      codecs.push_back(zarr_part("zstd", {{"level", codec.level}, {"checksum", true}}));
    }
    if (codec.kind == CodecKind::fletcher32) codecs.push_back(checksum);
  }
  if (target.shards.empty()) return codecs;
  return Json::array(
      {zarr_part("sharding_indexed", {{"chunk_shape", zarr_list(target.chunks)},
                                      {"codecs", codecs},
                                      {"index_codecs", Json::array({bytes, checksum})},
                                      {"index_location", "end"}})});
}

// With "." between the indices, the ranks need make no folders.
Json zarr_array_document(const Target& target) {
  const Json zero = target.dtype == bool_            ? Json(false)
                    : core::is_integer(target.dtype) ? Json(0)
                                                     : Json(0.0);
  const core::Dims& file_box = target.shards.empty() ? target.chunks : target.shards;
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", zarr_list(target.shape)},
          {"data_type", dtype_name(target.dtype)},
          {"chunk_grid", zarr_part("regular", {{"chunk_shape", zarr_list(file_box)}})},
          {"chunk_key_encoding", zarr_part("default", {{"separator", "."}})},
          {"fill_value", core::is_complex(target.dtype) ? Json::array({zero, zero}) : zero},
          {"codecs", zarr_codecs(target)},
          {"attributes", Json::object()}};
}

bool is_zarr_group(const Json& document) { return document.value("node_type", Json()) == "group"; }

/// For each dimension its lengths, each with an array that has it.
using Lengths = std::map<std::string, std::map<std::int64_t, std::string>>;

class ZarrSink final : public Sink {
 public:
  ZarrSink(Folder& folder, const Target& target, ZarrLayout layout, std::string mention)
      : folder_(folder),
        is_number_(target.chunks.empty()),
        chunks_(folder, zarr_key(target.name), std::move(layout), std::move(mention)) {}

  void put(const core::Box& tile, const std::byte* values) override {
    chunks_.write(is_number_ ? core::Box{} : tile, values);
  }
  void sync() override { folder_.sync(); }

 private:
  Folder& folder_;
  bool is_number_;
  ZarrChunks chunks_;
};

class ZarrWriter final : public Writer {
 public:
  using Writer::Writer;

  void begin(Transaction::Start start) override {
    const Place& place = access_.place;
    bool is_linked = false;
    transaction_.emplace(place, [&] {
      const std::optional<std::filesystem::path> entry = zarr_entry_of(place.path);
      std::error_code error;
      if (!entry && !(std::filesystem::is_directory(place.path, error) &&
                      std::filesystem::is_empty(place.path, error))) {
        throw FileError(
            fmt::format("'{}' exists, and is not a Zarr store; remove it, or choose another name",
                        place.label));
      }
      is_linked = entry && start != Transaction::Start::empty;
      if (!is_linked || entry->filename() == "zarr.json") return;
      throw FileError(fmt::format(
          "'{}' is a store of Zarr 2, and Shardwise writes only Zarr 3; write to a new store",
          place.label));
    });
    working_path_ = transaction_->working_path();
    inode_ = transaction_->folder().status().st_ino;
    folder_.emplace(working_path_, place);
    if (is_linked) folder_->link_files_of(place.path);
    if (!access_.seed.empty()) folder_->link_files_of(access_.seed);
    catalog_.emplace(*folder_).apply_plan();
  }

  void begin_edit() override {
    transaction_->require_lock();
    folder_->refresh();
    contents_.reset();
  }

  void drop_plan() noexcept override {
    if (catalog_) catalog_->drop_plan();
    cut_off_.reset();
  }

  void apply_plan() override {
    if (const auto cut = std::exchange(cut_off_, std::nullopt)) {
      for (std::int64_t number = 0; number < cut->files.count(); ++number) {
        folder_->remove(cut->key + cut->layout.key_of(cut->files[number].offset));
      }
    }
    catalog_->apply_plan();
  }

  // xarray refuses a group in which one dimension has two lengths.
  void check_committable() override {
    for (const std::string& name : resized_) {
      const Json* document = catalog_->find(name);
      if (document == nullptr || is_zarr_group(*document)) continue;
      const Lengths lengths = lengths_in(parent_name(name));
      for (const std::string& dimension : layout_of(name).dimensions) {
        const auto found = lengths.find(dimension);
        if (found == lengths.end() || found->second.size() == 1) continue;
        const auto& [least, shortest] = *found->second.begin();
        const auto& [most, longest] = *found->second.rbegin();
        throw ArgumentError(fmt::format(
            "{} has {} entries along the dimension {}, but {} has {}; give them one length first",
            mention(shortest), least, core::quote(dimension), core::quote(longest), most));
      }
    }
  }

  void commit() override {
    catalog_->consolidate();
    folder_->sync();
    transaction_->commit();
  }

  Reader& contents() override {
    if (!contents_) {
      source_.emplace(Source{access_.place, working_path_, working_path_ / "zarr.json"});
      contents_ = read_zarr(*source_);
    }
    return *contents_;
  }

  void create_group(const std::string& name) override {
    for (const std::string& step : names_on_the_way(name)) {
      require_group(parent_name(step));
      if (catalog_->find(step) != nullptr) continue;
      check_name(step);
      catalog_->put(step, zarr_group_document());
    }
    require_group(name);
  }

  void create_array(Target& target, bool overwrite) override {
    if (target.dtype == bfloat16) {
      throw ArgumentError("a Zarr store cannot hold bfloat16; cast to float32, or write HDF5");
    }
    const std::string& name = target.name;
    Json document = zarr_array_document(target);
    const Json* old = catalog_->find(name);
    if (name == "/" && is_zarr_group(*old) && catalog_->members(name).empty()) {
      document["attributes"] = old->at("attributes");  // The store is this one array.
    } else {
      if (old != nullptr) require_room(name, overwrite);
      if (name != "/") create_group(parent_name(name));
      if (old == nullptr) check_name(name);
      if (old != nullptr && target.dimensions.empty() && !is_zarr_group(*old)) {
        const ZarrLayout layout = layout_of(name);
        if (keeps_dimensions(layout.shape, target.shape)) target.dimensions = layout.dimensions;
      }
      if (old != nullptr) catalog_->remove(name);
    }
    // xarray opens a group only if all its arrays name their dimensions.
    Lengths lengths = lengths_in(parent_name(name));
    if (!lengths.empty()) target.dimensions.resize(target.shape.size());
    if (!target.dimensions.empty()) document["dimension_names"] = named_dimensions(target, lengths);
    if (target.growing_axis) resized_.insert(name);
    describe(target, document);
    catalog_->put(name, std::move(document));
  }

  void remove(const std::string& name) override {
    existing(name);
    catalog_->remove(name);
  }

  void set_attribute(const std::string& name, const std::string& key,
                     const AttributeValue& value) override {
    Json document = existing(name);
    document["attributes"][key] = to_zarr_attribute(
        key, value, is_zarr_group(document) ? std::nullopt : layout_of(name).dtype);
    catalog_->put(name, std::move(document));
  }

  Target resizable(const std::string& name, int /*axis*/, bool /*grows*/) override {
    const std::unique_ptr<StoredArray> array = contents().open(name, {.unpack = false});
    const ZarrLayout layout = layout_of(name);
    std::string why = array->info().unreadable;
    if (why.empty() && (layout.big_endian || !std::ranges::is_sorted(layout.order))) {
      why = "its chunks are big-endian or transposed; copy it first";
    }
    if (!why.empty()) throw FileError(fmt::format("cannot change {}: {}", mention(name), why));
    Target target{.name = name, .dtype = layout.dtype.value(), .shape = layout.shape};
    describe(target, existing(name));
    return target;
  }

  void resize(Target& target) override {
    const ZarrLayout layout = layout_of(target.name);
    // Only one axis changes.
    core::Box files = core::whole_box(layout.shape);
    bool shrinks = false;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      const bool is_cut = target.shape[axis] < layout.shape[axis];
      files.offset[axis] = is_cut ? divide_up(target.shape[axis], layout.file_box[axis]) : 0;
      files.extent[axis] =
          divide_up(layout.shape[axis], layout.file_box[axis]) - files.offset[axis];
      shrinks |= is_cut;
    }
    if (shrinks) cut_off_.emplace(CutOff{zarr_key(target.name), layout, Tiling(files, 1)});
    Json document = existing(target.name);
    document["shape"] = zarr_list(target.shape);
    describe(target, document);
    catalog_->put(target.name, std::move(document));
    resized_.insert(target.name);
  }

  void share(Steps& steps) override {
    working_path_ = steps.group().broadcast(working_path_.native(), 0);
    steps.group().broadcast(&inode_, sizeof inode_, 0);
    if (!folder_) folder_.emplace(working_path_, access_.place);
  }

  std::unique_ptr<Sink> sink(Steps& steps, const Target& target) override {
    join(steps);
    std::unique_ptr<Sink> chunks;
    steps.together([&] {
      chunks =
          std::make_unique<ZarrSink>(*folder_, target, layout_in(target), mention(target.name));
    });
    return chunks;
  }

  void store(Steps& steps, const Target& target, const Pieces& pieces) override {
    const std::unique_ptr<Sink> chunks = sink(steps, target);
    const core::Dims grain = target.chunks.empty() ? core::Dims{1} : target.chunks;
    const std::int64_t slab = chunk_slab_bytes(
        steps, core::volume(grain) * core::width_of(target.dtype), access_.transfer.slab_bytes);
    const Tiling tiles(pieces.region, grain,
                       shared_tile_size(steps, pieces.region, target.dtype, slab));
    stream_moved(steps, pieces, tiles, steps.size(),
                 [&](const core::Box& tile, const std::byte* values) {
                   if (values == nullptr) return;
                   steps.attempt([&] { chunks->put(tile, values); });
                 });
  }

  void store_per_rank(Steps& steps, const std::vector<Target>& targets,
                      const graph::NodePtr& node) override {
    const Target& own = targets[steps.rank()];
    const std::unique_ptr<Sink> chunks = sink(steps, own);
    const core::Box box = core::whole_box(own.shape);
    const std::int64_t slab =
        chunk_slab_bytes(steps, own.chunk_bytes(), access_.transfer.slab_bytes);
    const Tiling tiles(box, own.chunks, slab / core::width_of(own.dtype));
    stream_own(steps, node, box, tiles, tiles.count(),
               [&](const core::Box& tile, const std::byte* values) {
                 if (values != nullptr) steps.attempt([&] { chunks->put(tile, values); });
               });
  }

  void close(Steps& steps) override {
    steps.together([&] { folder_->sync(); });
  }

 private:
  struct CutOff {
    std::string key;
    ZarrLayout layout;
    Tiling files;
  };

  std::string mention(const std::string& name) const {
    return mention_in(access_.place.label, name);
  }

  const Json& existing(const std::string& name) {
    if (const Json* document = catalog_->find(name)) return *document;
    contents().describe(name, {});  // It says what there is instead.
    throw FileError(fmt::format("{} lies outside any group", mention(name)));
  }

  ZarrLayout layout_of(const std::string& name) {
    const Json& document = existing(name);
    try {
      return parse_zarr_layout(document);
    } catch (const FileError& error) {
      throw FileError(
          fmt::format("the metadata of {} is damaged: {}", mention(name), error.what()));
    }
  }

  static ZarrLayout layout_in(const Target& target) {
    return parse_zarr_layout(parse_json(target.metadata));
  }

  /// To the ranks, the chunks are what one of them writes: the files.
  static void describe(Target& target, Json document) {
    document.erase("attributes");
    target.metadata = dump_json(document, -1);
    target.chunks = layout_in(target).file_box;
  }

  void require_group(const std::string& name) {
    if (is_zarr_group(existing(name))) return;
    throw FileError(fmt::format("{} is not a group; choose another name", mention(name)));
  }

  void check_name(const std::string& name) const {
    constexpr std::size_t longest = 255;
    const std::string base = base_name(name);
    if (base.find_first_not_of('.') == base.npos || base.starts_with("__") || base == "zarr.json" ||
        base.size() > longest) {
      throw ArgumentError(fmt::format("Zarr does not allow the name {}", core::quote(base)));
    }
    dump_json(base);
    if (catalog_->has_room_for(name)) return;
    throw FileError(
        fmt::format("{} holds files that are not Zarr's; choose another name", mention(name)));
  }

  Lengths lengths_in(const std::string& group) const {
    Lengths lengths;
    if (!catalog_->may_name_dimensions()) return lengths;
    for (const std::string& member : catalog_->members(group)) {
      const Json& document = *catalog_->find(member);
      const auto names = document.find("dimension_names");
      const auto shape = document.find("shape");
      if (names == document.end() || shape == document.end() || !names->is_array() ||
          !shape->is_array())
        continue;
      for (std::size_t axis = 0; axis < std::min(names->size(), shape->size()); ++axis) {
        if (!(*names)[axis].is_string() || !(*shape)[axis].is_number_integer()) continue;
        lengths[(*names)[axis]].emplace((*shape)[axis].get<std::int64_t>(), member);
      }
    }
    return lengths;
  }

  std::vector<std::string> named_dimensions(const Target& target, Lengths& lengths) const {
    std::vector<std::string> names = target.dimensions;
    for (int axis = 0; axis < std::ssize(names); ++axis) {
      if (names[axis].empty()) {
        names[axis] = new_dimension_name(target.name, axis, [&](const std::string& name) {
          return lengths.contains(name) || std::ranges::count(names, name) > 0 ||
                 catalog_->find(member_name(parent_name(target.name), name)) != nullptr;
        });
      }
      auto& known = lengths[names[axis]];
      if (known.empty()) known[target.shape[axis]] = target.name;
      const std::int64_t length = known.rbegin()->first;
      if (length == target.shape[axis] || axis == target.growing_axis) continue;
      throw ArgumentError(
          why_not_on_dimension(mention(target.name), target.shape[axis], names[axis], length));
    }
    return names;
  }

  /// Collective. Makes sure that every rank sees the temporary, as rank 0 has left it.
  void join(Steps& steps) {
    folder_->refresh();
    if (std::exchange(has_joined_, true)) return;
    steps.together(
        [&] { join_file(access_.place, working_path_, O_RDONLY | O_DIRECTORY, inode_); });
  }

  // On rank 0.
  std::optional<FolderTransaction> transaction_;
  std::optional<ZarrCatalog> catalog_;
  std::optional<CutOff> cut_off_;
  std::set<std::string> resized_;
  std::optional<Source> source_;
  std::unique_ptr<Reader> contents_;

  std::optional<Folder> folder_;
  std::uint64_t inode_ = 0;
  bool has_joined_ = false;
};

}  // namespace

std::unique_ptr<Writer> write_zarr(Access& access) { return std::make_unique<ZarrWriter>(access); }

}  // namespace shardwise::io
