// Zarr 2 and 3, in a folder.
#include <fmt/format.h>

#include <algorithm>

#include "io/disk/held_folder.hpp"
#include "io/format/format.hpp"
#include "io/format/plain_reader.hpp"
#include "io/transfer/tiling.hpp"
#include "io/zarr/attributes.hpp"
#include "io/zarr/chunks.hpp"
#include "io/zarr/documents.hpp"

namespace shardwise::io {
namespace {

// A store that has been replaced is removed, and what is missing of it would read as fill values.
// So the check comes after each use of its files.
bool ends_in_place(const Source& source, const Folder& folder, core::FunctionRef<void()> work) {
  const auto is_in_place = [&] {
    const std::filesystem::path entry = folder.path_of('/' + source.entry.filename().native());
    return !source.file.is_open() || source.place.names(entry, source.file);
  };
  try {
    work();
  } catch (const FileError&) {
    if (is_in_place()) throw;
    return false;
  }
  return is_in_place();
}

void use_store(const Source& source, const Folder& folder, core::FunctionRef<void()> work) {
  if (ends_in_place(source, folder, work)) return;
  throw FileError(
      fmt::format("'{}' has been replaced since it was opened; open it again", source.place.label));
}

class ZarrArray final : public StoredArray {
 public:
  ZarrArray(const Source& source, Folder& folder, const std::string& full, const FieldName& name,
            const ZarrLayout& layout, const Attributes& attributes, bool is_xarrays,
            std::optional<bool> unpack)
      : source_(source), folder_(&folder) {
    info_ = {.name = full,
             .kind = EntryKind::dataset,
             .unreadable = layout.unreadable,
             .shape = core::to_shape(layout.shape),
             .dtype = layout.dtype,
             .stored_type = layout.stored_type,
             .filters = layout.codec_names,
             .dimensions = layout.dimensions};
    if (!layout.shape.empty()) {
      info_.storage = Storage::chunked;
      info_.chunks = core::to_shape(layout.chunk);
      info_.divisible_chunks = layout.codecs.empty() && !layout.is_sharded;
    }
    if (layout.is_sharded) info_.shards = core::to_shape(layout.file_box);
    for (const Codec& codec : layout.codecs) {
      const bool is_gzip = codec.kind == CodecKind::gzip || codec.kind == CodecKind::zlib;
      if (is_gzip) info_.gzip = std::clamp(codec.level, 1, 9);
      if (codec.kind == CodecKind::zstd) info_.zstd = zstd_level(codec);
      info_.checksum |= codec.kind == CodecKind::crc32c || codec.kind == CodecKind::fletcher32;
    }
    if (info_.unreadable.empty() && !name.fields.empty()) {
      info_.unreadable = why_no_field(name.fields.front(), {});
    }
    if (!info_.unreadable.empty()) return;
    chunks_.emplace(folder, zarr_key(name.table), layout,
                    mention_in(source.place.label, name.table));
    apply_conventions(attributes, is_xarrays ? Origin::cf : Origin::plain, unpack);
  }

  void read(const core::Slice& slice, std::byte* values) override {
    const auto work = [&] { chunks_->read(slice, values); };
    if (held_ && !refuge_) {
      if (ends_in_place(source_, *folder_, work)) return;
      if (const std::optional<std::filesystem::path> path = held_->refuge()) {
        folder_ = &refuge_.emplace(*path, source_.place);
        chunks_->move_to(*folder_);
      }
    }
    use_store(source_, *folder_, work);
  }

  void hold_files() override { held_.emplace(source_.place); }

 private:
  const Source& source_;
  Folder* folder_;
  std::optional<HeldFolder> held_;
  std::optional<Folder> refuge_;
  std::optional<ZarrChunks> chunks_;
};

class ZarrReader final : public PlainReader {
 public:
  explicit ZarrReader(Source& source)
      : PlainReader(source.place.label), source_(source), folder_(source.path, source.place) {
    if (const Node root = find("/").value_or(Node{}); root.damaged) {
      throw FileError(fmt::format("cannot open '{}': {}", label(), root.unreadable));
    }
  }

  EntryInfo describe(const std::string& name, const InfoOptions& options) override {
    EntryInfo info = PlainReader::describe(name, options);
    if (info.kind != EntryKind::dataset || !info.dtype) return info;
    info.stored_bytes = std::stoll(source_.notes.get(
        "bytes of " + name, [&] { return std::to_string(stored_bytes_of(info)); }));
    return info;
  }

 private:
  /// Empty if there is no such file.
  const std::string& text_at(const std::string& key) {
    return source_.notes.get("text of " + key, [&] {
      std::string text;
      use_store(source_, folder_, [&] { text = read_zarr_document(folder_, key).value_or(""); });
      return text;
    });
  }

  /// The texts of a node's document and, in version 2, of its attributes.
  struct Texts {
    std::string document;
    std::string attributes = {};
    const char* node_type = nullptr;  ///< In version 2, where the file's name tells it.
  };

  Texts texts_of(const std::string& name) {
    if ((name + '/').find("/../") != std::string::npos) return {};
    const std::string key = zarr_key(name);
    if (source_.entry.filename() == "zarr.json") return {text_at(key + "/zarr.json")};
    const std::string& array = text_at(key + "/.zarray");
    return {array.empty() ? text_at(key + "/.zgroup") : array, text_at(key + "/.zattrs"),
            array.empty() ? "group" : "array"};
  }

  /// In the form of version 3, as far as "node_type" and "attributes" go.
  static Json document_of(const Texts& texts) {
    Json document = parse_json(texts.document);
    if (!document.is_object()) throw FileError("it is not a JSON object");
    if (texts.node_type == nullptr) return document;
    document["node_type"] = texts.node_type;
    Json& attributes = document["attributes"] =
        texts.attributes.empty() ? Json() : parse_json(texts.attributes);
    // In version 2, xarray keeps `_FillValue` as the fill value.
    const Json fill = document.value("fill_value", Json());
    const bool is_word = fill == "NaN" || fill == "Infinity" || fill == "-Infinity";
    if (attributes.contains("_ARRAY_DIMENSIONS") && (is_word || fill.is_number())) {
      attributes.emplace("_FillValue", is_word ? parse_json(fill.get<std::string>()) : fill);
    }
    return document;
  }

  std::optional<Node> find(const std::string& name) override {
    const Texts texts = texts_of(name);
    if (texts.document.empty()) return std::nullopt;
    try {
      Json document = document_of(texts);
      const bool is_array = document["node_type"] == "array";
      if (!is_array && document["node_type"] != "group")
        throw FileError("its node_type is invalid");
      if (is_array) parse_zarr_layout(document);
      return Node{is_array ? EntryKind::dataset : EntryKind::group,
                  from_zarr_attributes(document["attributes"])};
    } catch (const FileError& error) {
      return Node{
          EntryKind::other, {}, fmt::format("its metadata is damaged: {}", error.what()), true};
    }
  }

  std::vector<std::string> members_of_group(const std::string& group) override {
    Words folders(source_.notes.get("folders of " + group, [&] {
      Words words;
      use_store(source_, folder_, [&] {
        for (const std::string& name : folder_.subfolders(zarr_key(group))) words.put_text(name);
      });
      return words.text();
    }));
    std::vector<std::string> names;
    while (!folders.at_end()) {
      std::string name = folders.take_text();
      if (name.find(".shardwise-") == name.npos && contains(member_name(group, name)))
        names.push_back(std::move(name));
    }
    return names;
  }

  std::unique_ptr<StoredArray> open_array(const std::string& full, const FieldName& name,
                                          const Node& node, const InfoOptions& options) override {
    Json document = document_of(texts_of(name.table));
    const ZarrLayout layout = parse_zarr_layout(document);
    const bool is_xarrays = document["dimension_names"].is_array() ||
                            document["attributes"].contains("_ARRAY_DIMENSIONS");
    return std::make_unique<ZarrArray>(source_, folder_, full, name, layout, node.attributes,
                                       is_xarrays, options.unpack);
  }

  // Symbolic links may lead round in a circle.
  std::string identity_of_group(const std::string& name) override {
    return source_.notes.get("identity of " + name, [&] {
      std::error_code ignored;
      return std::filesystem::weakly_canonical(folder_.path_of(zarr_key(name)), ignored).string();
    });
  }

  // Asking a file server for each of a million files would take minutes, so the first stand for
  // all.
  std::int64_t stored_bytes_of(const EntryInfo& info) const {
    constexpr int most_files = 4096;
    double bytes = 0;
    int files = 0;
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(folder_.path_of(zarr_key(info.name)),
                                                             error);
         !error && entry != decltype(entry)() && files < most_files; entry.increment(error)) {
      const std::string file = entry->path().filename();
      std::error_code absent;
      if (file.starts_with('.') || file == zarr_documents[0] || !entry->is_regular_file(absent))
        continue;
      const std::uintmax_t size = entry->file_size(absent);
      if (!absent) bytes += static_cast<double>(size);
      ++files;
    }
    if (files < most_files || !info.chunks) return static_cast<std::int64_t>(bytes);
    const Tiling all(core::whole_box(core::to_dims(info.shape)),
                     core::to_dims(info.shards.value_or(*info.chunks)), 1);
    return static_cast<std::int64_t>(
        std::min(bytes / files * static_cast<double>(all.count()), 0x1p62));
  }

  Source& source_;
  Folder folder_;
};

}  // namespace

std::optional<std::string> read_zarr_document(Folder& folder, const std::string& key) {
  constexpr std::int64_t longest = 256 << 20;
  const std::optional<Descriptor> file = folder.open(key);
  if (!file) return std::nullopt;
  if (file->size() > longest) {
    throw FileError(
        fmt::format("'{}' has over 256 MiB, which is too much for metadata", file->label()));
  }
  std::string text(file->size(), '\0');
  file->read({0, std::ssize(text)}, text.data());
  return text + '\n';
}

std::unique_ptr<Reader> read_zarr(Source& source) { return std::make_unique<ZarrReader>(source); }

}  // namespace shardwise::io
