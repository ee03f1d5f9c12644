// netCDF-3. One rank reads the header, and each reads its own values straight from the file.
#include "core/dtype.hpp"
#include "io/format/format.hpp"
#include "io/format/plain_reader.hpp"
#include "io/netcdf3/header.hpp"
#include "io/transfer/raw_array.hpp"

namespace shardwise::io {
namespace {

class Netcdf3Array final : public StoredArray {
 public:
  Netcdf3Array(const Descriptor& file, const std::string& name, const Netcdf3Variable& variable,
               const std::vector<std::string>& fields, std::optional<bool> unpack)
      : raw_(file, {variable.offset, variable.dtype.value_or(uint8), variable.strides, true}) {
    const std::int64_t width = core::width_of(variable.dtype.value_or(uint8));
    info_ = {.name = name,
             .kind = EntryKind::dataset,
             .shape = core::to_shape(variable.shape),
             .dtype = variable.dtype,
             .stored_type = std::string(variable.dtype ? dtype_name(*variable.dtype) : "string"),
             .stored_bytes = core::volume(variable.shape) * width,
             .dimensions = variable.dimensions};
    if (variable.has_records) info_.unlimited_axes = {0};
    if (!variable.dtype) info_.unreadable = why_no_dtype(info_.stored_type);
    if (!fields.empty()) info_.unreadable = why_no_field(fields.front(), {});
    apply_conventions(variable.attributes, Origin::netcdf, unpack);
  }

  void read(const core::Slice& slice, std::byte* values) override { raw_.read(slice, values); }
  void read_ahead() override { raw_.read_ahead(core::to_dims(info_.shape)); }

 private:
  RawArray raw_;
};

class Netcdf3Reader final : public PlainReader {
 public:
  explicit Netcdf3Reader(Source& source)
      : PlainReader(source.place.label),
        file_(source.file),
        header_(to_netcdf3_header(
            source.notes.get("netCDF-3", [&] { return read_netcdf3_header(file_); }), file_)) {}

  std::map<std::string, std::int64_t> dimensions(const std::string& /*group*/) override {
    return header_.dimensions;
  }

 private:
  std::optional<Node> find(const std::string& name) override {
    if (name == "/") return Node{EntryKind::group, header_.attributes};
    const auto found = header_.variables.find(name);
    if (found == header_.variables.end()) return std::nullopt;
    return Node{EntryKind::dataset, found->second.attributes};
  }

  std::vector<std::string> members_of_group(const std::string& /*group*/) override {
    std::vector<std::string> names;
    for (const auto& entry : header_.variables) {
      if (entry.first != "/") names.push_back(entry.first.substr(1));
    }
    return names;
  }

  std::unique_ptr<StoredArray> open_array(const std::string& full, const FieldName& name,
                                          const Node& /*node*/,
                                          const InfoOptions& options) override {
    return std::make_unique<Netcdf3Array>(file_, full, header_.variables.at(name.table),
                                          name.fields, options.unpack);
  }

  const Descriptor& file_;
  Netcdf3Header header_;
};

}  // namespace

std::unique_ptr<Reader> read_netcdf3(Source& source) {
  return std::make_unique<Netcdf3Reader>(source);
}

}  // namespace shardwise::io
