// What a format provides for its files to be read. Every call is local to one rank, and every name
// is as full_name() gives it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <shardwise/file.hpp>

#include "core/selection.hpp"
#include "io/conventions/packing.hpp"
#include "io/disk/place.hpp"
#include "io/format/attribute.hpp"
#include "io/format/names.hpp"
#include "io/format/notes.hpp"

namespace shardwise::io {

class Dataset;
class Session;

/// What a Reader reads. It outlives the Reader.
struct Source {
  Place place;
  /// The file or folder: `place.path`, or what stands in for it until a commit.
  std::filesystem::path path = {};
  /// The file, or for a folder the file in it that says what it is.
  std::filesystem::path entry = {};
  Descriptor file = {};  ///< Of `entry`. Not open for a .npy file that has no array yet.
  Notes notes = {};
};

/// An array as the format's own readers see it.
class StoredArray {
 public:
  StoredArray() = default;
  StoredArray(const StoredArray&) = delete;
  StoredArray& operator=(const StoredArray&) = delete;
  virtual ~StoredArray() = default;

  /// What a read gives. The link, the attributes, the dimensions and `stored_bytes` may be missing.
  const EntryInfo& info() const { return info_; }
  DType stored_dtype() const { return info_.packing ? info_.packing->stored : info_.dtype.value(); }
  Origin origin() const { return origin_; }
  /// Whether netCDF's default fill value marks what is missing.
  bool uses_default_fill() const { return uses_default_fill_; }

  /// Puts stored numbers into dense host memory. `slice` has positive steps and is not empty. Under
  /// `fortran_order` its axes are reversed, as they are in the file.
  virtual void read(const core::Slice& slice, std::byte* values) = 0;
  /// With its axes as in read().
  core::Dims shape_in_file() const;
  /// The boxes that are best read whole, with their axes as in read(). Empty if any box will do.
  virtual core::Dims grain() const;
  /// On the rank that reads for all: touches what each rank would otherwise read for itself.
  virtual void read_ahead() {}
  /// For an array of many files: keeps those that it has now, for reads that come much later.
  virtual void hold_files() {}
  /// On one rank, after a read: checks a sum that covers more than was read.
  virtual void verify() {}
  /// Why reading needs ReadOptions::allow_external; empty if it does not.
  virtual std::string why_untrusted() const { return {}; }
  /// The dataset, if parallel HDF5 can read the values.
  virtual const Dataset* contiguous_dataset() const { return nullptr; }

 protected:
  /// Turns `info_`, which describes the stored numbers, into what a read with `unpack` gives.
  void apply_conventions(const Attributes& attributes, Origin origin, std::optional<bool> unpack);

  EntryInfo info_;
  Origin origin_ = Origin::plain;

  bool uses_default_fill_ = false;
};

/// The values of a slice, as StoredArray::read takes it, in a local array on the CPU.
Array read_values(StoredArray& array, const core::Slice& slice);

class Reader {
 public:
  explicit Reader(std::string label) : label_(std::move(label)) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  // As File's methods of the same purpose.
  virtual bool contains(const std::string& name) = 0;
  virtual std::vector<std::string> members(const std::string& group) = 0;
  virtual EntryInfo describe(const std::string& name, const InfoOptions& options) = 0;
  std::vector<EntryInfo> walk(const std::string& name, const InfoOptions& options);
  virtual AttributeValue attribute(const std::string& name, const std::string& key) = 0;
  virtual std::map<std::string, std::int64_t> dimensions(const std::string& group);

  /// Throws FileError unless `name` is an array. Its info() may still say that it is unreadable.
  virtual std::unique_ptr<StoredArray> open(const std::string& name,
                                            const InfoOptions& options) = 0;
  /// For copying attributes with their stored types. Null for other formats.
  virtual const Session* hdf5_session() const { return nullptr; }

  /// Tells the group from others, whatever name it is reached by.
  virtual std::string identity_of_group(const std::string& name) { return name; }

  const std::string& label() const { return label_; }
  std::string mention(const std::string& name) const { return mention_in(label_, name); }

 protected:
  /// Has no fields if something has that very name.
  FieldName find_field(const std::string& name);

 private:
  std::string label_;
};

}  // namespace shardwise::io
