// HDF5 and netCDF-4. Rank 0 edits the file's structure, and each rank writes its own values.
#include <fmt/format.h>

#include "core/text.hpp"
#include "io/format/file_writer.hpp"
#include "io/format/format.hpp"
#include "io/format/signature.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/chunk_store.hpp"
#include "io/hdf5/datasets.hpp"
#include "io/hdf5/matlab.hpp"
#include "io/hdf5/names.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/hdf5/netcdf_rules.hpp"
#include "io/hdf5/reader.hpp"
#include "io/hdf5/variable.hpp"
#include "io/hdf5/variable_edit.hpp"
#include "io/transfer/mpi_io.hpp"

namespace shardwise::io {
namespace {

void require_hdf5_file(const Descriptor& file) {
  const Format& format = identify(file);
  if (format.id == FileFormat::hdf5) return;
  if (format.write != nullptr) {
    throw FileError(fmt::format("'{}' is {} by another name; rename it to end in {}", file.label(),
                                format.description, format.suffix));
  }
  throw FileError(fmt::format("'{}' is {}, which Shardwise reads but does not change; {}",
                              file.label(), format.description,
                              format.id == FileFormat::netcdf3 ? conversion_to_netcdf4(file.label())
                                                               : "write to another file"));
}

class Hdf5Writer final : public FileWriter {
 public:
  using FileWriter::FileWriter;

  void begin(Transaction::Start start) override {
    begin_transaction(start, [&](const Descriptor& old) {
      if (start != Transaction::Start::empty) require_hdf5_file(old);
    });
  }

  void begin_edit() override {
    transaction_->require_lock();
    const std::string suffix = named_suffix(access_.place);
    const bool has_suffix = suffix == ".nc" || suffix == ".nc4";
    const bool is_new = !netcdf_ && transaction_->file().size() == 0;
    editor_.emplace(*transaction_, access_.place.path, block_bytes(), has_suffix);
    if (!access_.transfer.collective) editor_->overlay().allow_uncertain_room();
    if (is_new && has_suffix) sign_as_netcdf(*editor_);
    if (!netcdf_) netcdf_ = {is_netcdf_file(*editor_, has_suffix)};
  }

  void drop_plan() noexcept override {
    contents_.reset();
    editor_.reset();
    if (netcdf_) netcdf_->forget();
  }

  void accept_plan() override { editor_->overlay().allow_spilling(); }
  void apply_plan() override { editor_->overlay().flush(); }

  void finish_edit() override {
    contents_.reset();
    if (!editor_) return;
    editor_->finish();
    room_is_certain_ &= editor_->overlay().room_is_certain();
    editor_.reset();
  }

  Reader& contents() override { return contents_ ? *contents_ : contents_.emplace(*editor_); }

  void create_group(const std::string& name) override {
    if (netcdf_->is_netcdf && !name_exists(*editor_, name)) {
      for (const std::string& step : names_on_the_way(name)) check_netcdf_name(base_name(step));
      leave_classic_model(*editor_);
    }
    make_groups(*editor_, name);
  }

  void create_array(Target& target, bool overwrite) override {
    if (target.name == "/")
      throw ArgumentError("an array in an HDF5 file needs a name, such as \"x\"");
    create_group(parent_name(target.name));
    require_room(target.name, overwrite);
    const bool is_netcdf = netcdf_->is_netcdf;
    VariableEdit(*editor_, *netcdf_).create(target);
    if (is_netcdf && target.dtype == bool_) {
      // Otherwise xarray gives the numbers of the enumeration.
      write_attribute(open_object(*editor_, target.name), "dtype", {{}, {}, "bool"});
    }
  }

  void remove(const std::string& name) override { VariableEdit(*editor_, *netcdf_).remove(name); }

  void set_attribute(const std::string& name, const std::string& key,
                     const AttributeValue& value) override {
    Id object = open_to_change(name);
    if (is_bookkeeping(object, key) && (netcdf_->is_netcdf || has_attribute(object, key.c_str()))) {
      throw ArgumentError(fmt::format("the attribute {} is the format's own", core::quote(key)));
    }
    if (!netcdf_->is_netcdf) return write_attribute(object, key, value);
    const AttributeValue held = to_netcdf_attribute(object, key, value);
    write_attribute(object, key, held);
    object = {};
    if (key == "_FillValue")
      VariableEdit(*editor_, *netcdf_).set_fill_value(stored_name(*editor_, name), held.bytes);
  }

  bool copy_attribute(const std::string& name, Reader& source, const std::string& source_name,
                      const std::string& key) override {
    const Session* origin = source.hdf5_session();
    if (origin == nullptr) return Writer::copy_attribute(name, source, source_name, key);
    const Id from = open_variable(*origin, source_name);
    // netCDF hides these two on every variable, and takes any variable that has them for a scale.
    const bool is_netcdf = netcdf_->is_netcdf;
    if (is_netcdf && (key == "CLASS" || key == "NAME")) return false;
    if (is_netcdf && !is_list_of_strings(from, key))
      return Writer::copy_attribute(name, source, source_name, key);
    return io::copy_attribute(from, open_to_change(name), key);
  }

  Target resizable(const std::string& name, int axis, bool grows) override {
    const Id object = open_to_change(name);
    if (is_matlab_variable(object)) {
      throw FileError(fmt::format(
          "{} is a MATLAB array, which cannot be resized; write the values under another name",
          editor_->mention(name)));
    }
    Target target = resizable_target(*editor_, stored_name(*editor_, name), axis, grows);
    if (!netcdf_->is_netcdf || is_unlimited(object, axis)) return target;
    throw FileError(fmt::format("axis {} of {} is on a netCDF dimension of fixed length", axis,
                                editor_->mention(name)));
  }

  void resize(Target& target) override { resize_dataset(*editor_, target.name, target.shape); }

  void store(Steps& steps, const Target& target, const Pieces& pieces) override {
    const Outlet to = outlet(steps);
    if (!target.chunks.empty()) return store_chunked(steps, editor(), target, pieces, to);
    if (!writes_collectively(steps, target, pieces, to.output))
      return store_contiguous(steps, target, pieces, to);
    const auto through_hdf5 = [&](hid_t dataset, hid_t properties) {
      store_collectively(
          steps, target, pieces, to, [&](const core::Box& box, const std::byte* values) {
            write_hyperslab(dataset, hdf5_type(target.dtype), box, values, properties);
          });
    };
    with_parallel_dataset(steps, working_path_, target.name, Direction::write, access_.transfer,
                          through_hdf5);
  }

  std::unique_ptr<Sink> sink(Steps& steps, const Target& target) override {
    const Descriptor& output = outlet(steps).output;
    if (target.chunks.empty()) return contiguous_sink(target, output);
    return chunked_sink(target, output, [this] { return editor(); });
  }

  void store_per_rank(Steps& steps, const std::vector<Target>& targets,
                      const graph::NodePtr& node) override {
    const Outlet to = outlet(steps);
    if (const Target& own = targets[steps.rank()]; own.chunks.empty())
      store_own_contiguous(steps, own, node, to);
    store_chunked_per_rank(steps, editor(), targets, node, to);
  }

 private:
  Session* editor() { return editor_ ? &*editor_ : nullptr; }

  Id open_to_change(const std::string& name) {
    Id object = open_for_editing(*editor_, stored_name(*editor_, name));
    if (!is_bare_dimension(object)) return object;
    throw FileError(fmt::format("{} is the name of a netCDF dimension, and not a variable",
                                editor_->mention(name)));
  }

  // MPI-IO writes only into room that is certain, because a collective write to a full disk can
  // report success, and never under a journal, because parallel HDF5 writes as it sees fit.
  bool writes_collectively(Steps& steps, const Target& target, const Pieces& pieces,
                           const Descriptor& output) {
    const std::int64_t count = core::volume(pieces.region.extent);
    if (is_in_place() || count == 1 || run_length(target.shape, pieces.region) < count ||
        !access_.may_use_mpi_io(steps, working_path_)) {
      return false;
    }
    std::int64_t length = 0;
    steps.on_root([&] {
      finish_edit();
      length = room_is_certain_ ? transaction_->file().size() : 0;
    });
    steps.group().broadcast(&length, sizeof length, 0);
    if (length == 0) {
      access_.warn_of_independence(
          steps,
          "the file system cannot reserve room (fallocate), and MPI-IO can hide a full disk");
      return false;
    }
    steps.together([&] { output.check_size_limit(length); });
    return true;
  }

  // On rank 0.
  std::optional<Session> editor_;
  std::optional<Hdf5Reader> contents_;
  std::optional<NetcdfState> netcdf_;
  bool room_is_certain_ = true;
};

}  // namespace

std::unique_ptr<Writer> write_hdf5(Access& access) { return std::make_unique<Hdf5Writer>(access); }

}  // namespace shardwise::io
