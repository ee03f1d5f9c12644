#include <fmt/format.h>

#include <algorithm>

#include "io/format/format.hpp"
#include "io/npy/array.hpp"

namespace shardwise::io {
namespace {

class NpyFileArray final : public NpyArray {
 public:
  NpyFileArray(const Descriptor& file, const std::string& name, const NpyHeader& header)
      : NpyArray(name, header, split_fields(name).fields), raw_(file, layout_) {}

  void read(const core::Slice& slice, std::byte* values) override { raw_.read(slice, values); }

  void read_ahead() override { raw_.read_ahead(shape_in_file()); }

 private:
  RawArray raw_;
};

class NpyReader final : public Reader {
 public:
  explicit NpyReader(const Source& source) : Reader(source.place.label), file_(source.file) {
    if (!file_.is_open()) return;
    header_ = read_npy_header([&](Extent extent, std::byte* out) { file_.read(extent, out); },
                              file_.size(), mention(""));
  }

  bool contains(const std::string& name) override { return name.empty() && header_; }
  std::vector<std::string> members(const std::string& /*group*/) override { return {}; }
  std::map<std::string, std::int64_t> dimensions(const std::string& /*group*/) override {
    return {};
  }

  EntryInfo describe(const std::string& name, const InfoOptions& options) override {
    return open(name, options)->info();
  }

  AttributeValue attribute(const std::string& /*name*/, const std::string& /*key*/) override {
    throw ArgumentError(
        fmt::format("'{}' is a .npy file, which has no attributes; use an HDF5 file", label()));
  }

  std::unique_ptr<StoredArray> open(const std::string& name,
                                    const InfoOptions& /*options*/) override {
    if (!header_) throw FileError(fmt::format("no array has been written to '{}' yet", label()));
    return std::make_unique<NpyFileArray>(file_, name, *header_);
  }

 private:
  const Descriptor& file_;
  std::optional<NpyHeader> header_;
};

}  // namespace

std::unique_ptr<Reader> read_npy(Source& source) { return std::make_unique<NpyReader>(source); }

}  // namespace shardwise::io
