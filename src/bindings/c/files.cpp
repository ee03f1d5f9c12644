// Files and their attributes.

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include <shardwise/creation.hpp>

#include "bindings/c/arguments.hpp"
#include "bindings/c/result.hpp"

namespace shardwise::bindings {
namespace {

File open_in_mode(const Communicator& comm, const char* path, int mode,
                  const shardwise_file_options& options) {
  const TransferOptions transfer{.collective = options.collective != 0,
                                 .background = options.background != 0};
  if (mode == SHARDWISE_FILE_UPDATE) {
    return File::update(comm, path, {.in_place = options.in_place != 0, .transfer = transfer});
  }
  if (mode != SHARDWISE_FILE_READ && mode != SHARDWISE_FILE_CREATE) {
    refuse(fmt::format("{} is not a mode; pass SHARDWISE_FILE_READ, _CREATE or _UPDATE", mode));
  }
  if (options.in_place != 0) refuse("only an update can be `in_place`");
  return mode == SHARDWISE_FILE_READ ? File::open(comm, path, transfer)
                                     : File::create(comm, path, transfer);
}

std::optional<bool> unpack_from_code(int code) {
  if (code == SHARDWISE_UNPACK_DEFAULT) return std::nullopt;
  if (code != SHARDWISE_UNPACK_YES && code != SHARDWISE_UNPACK_NO) {
    refuse(fmt::format("`unpack` is {}; pass SHARDWISE_UNPACK_DEFAULT, _YES or _NO", code));
  }
  return code == SHARDWISE_UNPACK_YES;
}

/// Collective. The option with which to read `name`.
std::optional<bool> unpack_for(FileObject& open, const char* name) {
  require_pointer(name, "name");
  if (!open.column_major || open.unpack == false || open.file.format() != FileFormat::hdf5) {
    return open.unpack;
  }
  if (!open.is_matlab) open.is_matlab = open.file.info("/").fortran_order;
  if (*open.is_matlab && open.file.info(name).fortran_order) return false;
  return open.unpack;
}

/// An array, and how to store it.
struct Written {
  Array values;
  WriteOptions options;
};

/// Collective.
Written to_write(const Communicator& comm, shardwise_array x, const char* role,
                 const shardwise_write_options* given) {
  const shardwise_write_options options = options_of(given);
  if (options.gzip < 0 || options.gzip > 9) {
    refuse(fmt::format("`gzip` is {}, but must be 0 to 9", options.gzip));
  }
  if (options.zstd < 0 || options.zstd > 22) {
    refuse(fmt::format("`zstd` is {}, but must be 0 to 22", options.zstd));
  }
  if (options.has_root == 0 && options.root != 0) refuse("`root` needs `has_root`");
  Written written{.values = {},
                  .options = {.gzip = static_cast<int>(options.gzip),
                              .overwrite = options.overwrite != 0,
                              .checksum = options.checksum != 0,
                              .zstd = static_cast<int>(options.zstd)}};
  std::vector<std::int64_t> chunks;
  std::vector<std::uint8_t> names;  // Each with its NUL.
  if (options.has_root == 0 || options.root == comm.rank()) {
    written.values = *object_of(x, role);
    if (options.chunks != nullptr) {
      written.options.chunks = chunks = list_of(written.values.ndim(), options.chunks, "chunks");
    }
    for (int axis = 0; options.dimensions != nullptr && axis < written.values.ndim(); ++axis) {
      const std::string_view name = text_of(options.dimensions[axis], "dimensions[axis]");
      names.insert(names.end(), name.begin(), name.end());
      names.push_back(0);
    }
  }
  if (options.has_root != 0) {
    // Without the array, a rank could not tell how many extents its `chunks` has.
    const Array own = array(chunks, {.device = Device::cpu()});
    chunks = comm.bcast(own, {.root = options.root}).to_vector<std::int64_t>();
    if (!chunks.empty()) written.options.chunks = chunks;
    names = comm.bcast(array(names, {.device = Device::cpu()}), {.root = options.root})
                .to_vector<std::uint8_t>();
    written.options.root = options.root;
  }
  for (auto start = names.begin(); start != names.end();) {
    const auto end = std::find(start, names.end(), 0);
    written.options.dimensions.emplace_back(start, end);
    start = end + 1;
  }
  return written;
}

Block block_of(int ndim, const std::int64_t* global_shape, const std::int64_t* offset) {
  return {list_of(ndim, global_shape, "global_shape"), list_of(ndim, offset, "offset")};
}

template <class Value>
shardwise_status set_attribute(const char* function, shardwise_file file, const char* name,
                               const char* key, const Value& value) {
  return collective(function, file, "file", [&](FileObject& open) {
    open.file.set_attribute(text_of(name, "name"), text_of(key, "key"), value());
  });
}

template <Element T>
Array host_number(T value) {
  return array(std::vector<T>{value}, Shape(), {.device = Device::cpu()});
}

template <class Kind>
Kind attribute_of(const FileObject& open, const char* name, const char* key) {
  Attribute value = open.file.attribute(text_of(name, "name"), text_of(key, "key"));
  if (Kind* wanted = std::get_if<Kind>(&value)) return std::move(*wanted);
  refuse(fmt::format(
      "attribute '{}' of '{}' holds {}", key, name,
      std::holds_alternative<Array>(value) ? "numbers, not text" : "text, not numbers"));
}

/// One number, of a dtype up to `last` in DType's order.
Array number_of(const FileObject& open, const char* name, const char* key, DType last,
                const char* wanted) {
  auto value = attribute_of<Array>(open, name, key);
  if (value.size() != 1 || value.dtype() > last) {
    refuse(fmt::format("attribute '{}' of '{}' holds {} of {}, not one {}", key, name, value.size(),
                       dtype_name(value.dtype()), wanted));
  }
  return value;
}

}  // namespace
}  // namespace shardwise::bindings

using namespace shardwise;
using namespace shardwise::bindings;

shardwise_status shardwise_file_open(shardwise_comm comm, const char* path, int mode,
                                     const shardwise_file_options* options, shardwise_file* file) {
  return guarded(__func__, [&] {
    if (file != nullptr) *file = nullptr;
    const Communicator ranks = reach(comm, "comm")->comm;
    std::optional<File> opened;
    shardwise_file_options given{};
    std::optional<bool> unpacks;
    together(ranks, [&] {
      require_pointer(file, "file");
      given = options_of(options);
      unpacks = unpack_from_code(given.unpack);
      if (given.has_join_axis == 0 && given.join_axis != 0)
        refuse("`join_axis` needs `has_join_axis`");
      opened = open_in_mode(ranks, text_of(path, "path"), mode, given);
    });
    *file = handles<shardwise_file>().add(
        {ranks, std::move(opened).value(), given.allow_external != 0, unpacks,
         given.column_major != 0,
         given.has_join_axis != 0 ? std::optional(given.join_axis) : std::nullopt});
  });
}

shardwise_status shardwise_file_commit(shardwise_file file) {
  return collective(__func__, file, "file", [](FileObject& open) { open.file.commit(); });
}

shardwise_status shardwise_file_close(shardwise_file* file) {
  return guarded(__func__, [&] { release(file, "file"); });
}

shardwise_status shardwise_file_contains(shardwise_file file, const char* name, int* found) {
  return collective(__func__, file, "file", [&](const FileObject& open) {
    int& answer = required(found, "found");
    answer = open.file.contains(text_of(name, "name")) ? 1 : 0;
  });
}

shardwise_status shardwise_file_inquire(shardwise_file file, const char* name,
                                        shardwise_array_info* info) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    const EntryInfo entry =
        open.file.info(text_of(name, "name"), {unpack_for(open, name), open.join_axis});
    if (entry.kind != EntryKind::dataset) refuse(fmt::format("'{}' is not a dataset", name));
    shardwise_array_info known{};
    known.dtype = entry.dtype ? code_of(*entry.dtype) : 0;
    known.device = SHARDWISE_DEVICE_CPU;
    known.ndim = static_cast<int>(entry.shape.size());
    known.split_axis = -1;
    std::ranges::copy(entry.shape, known.shape);
    std::ranges::copy(entry.shape, known.local_shape);
    report(info, "info", known);
  });
}

shardwise_status shardwise_write(shardwise_file file, const char* name, shardwise_array x,
                                 const shardwise_write_options* options) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    const auto [values, given] = to_write(open.comm, x, "x", options);
    open.file.write(text_of(name, "name"), values, given);
  });
}

shardwise_status shardwise_write_block(shardwise_file file, const char* name, shardwise_array piece,
                                       int ndim, const int64_t* global_shape, const int64_t* offset,
                                       const shardwise_write_options* options) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    const auto [values, given] = to_write(open.comm, piece, "piece", options);
    open.file.write_block(text_of(name, "name"), values, block_of(ndim, global_shape, offset),
                          given);
  });
}

shardwise_status shardwise_append(shardwise_file file, const char* name, shardwise_array x,
                                  int axis, const shardwise_write_options* options) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    const auto [values, given] = to_write(open.comm, x, "x", options);
    if (given.overwrite) refuse("`overwrite` does not apply; shardwise_truncate drops entries");
    open.file.append(text_of(name, "name"), values,
                     {.axis = axis,
                      .gzip = given.gzip,
                      .chunks = given.chunks,
                      .checksum = given.checksum,
                      .root = given.root,
                      .packed = open.unpack == false,
                      .dimensions = given.dimensions,
                      .zstd = given.zstd});
  });
}

shardwise_status shardwise_truncate(shardwise_file file, const char* name, int axis,
                                    int64_t extent) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    open.file.truncate(text_of(name, "name"), extent, {.axis = axis});
  });
}

shardwise_status shardwise_read(shardwise_file file, const char* name, int axis,
                                const shardwise_read_options* options, shardwise_array* result) {
  return producing(__func__, file, "file", [&](FileObject& open, Result& out) {
    out.aim(result);
    const shardwise_read_options given = options_of(options);
    ReadOptions wanted{.device = out.device() ? out.device() : device_from_code(given.device),
                       .axis = std::nullopt,
                       .allow_external = open.allow_external,
                       .unpack = unpack_for(open, name),
                       .join_axis = open.join_axis};
    if (given.whole == 0) {
      wanted.split = out.split(open.comm, axis);
      if (!wanted.split) wanted.axis = axis;
    }
    out.deliver(open.file.read(text_of(name, "name"), wanted));
  });
}

shardwise_status shardwise_read_block(shardwise_file file, const char* name, shardwise_array piece,
                                      int ndim, const int64_t* global_shape,
                                      const int64_t* offset) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    const ReadBlockOptions options{open.allow_external, unpack_for(open, name), open.join_axis};
    open.file.read_block(text_of(name, "name"), *object_of(piece, "piece"),
                         block_of(ndim, global_shape, offset), options);
  });
}

shardwise_status shardwise_set_attribute(shardwise_file file, const char* name, const char* key,
                                         shardwise_array value) {
  return set_attribute(__func__, file, name, key, [&] { return *object_of(value, "value"); });
}

shardwise_status shardwise_set_integer(shardwise_file file, const char* name, const char* key,
                                       int64_t value) {
  return set_attribute(__func__, file, name, key, [&] { return host_number(value); });
}

shardwise_status shardwise_set_real(shardwise_file file, const char* name, const char* key,
                                    double value) {
  return set_attribute(__func__, file, name, key, [&] { return host_number(value); });
}

shardwise_status shardwise_set_text(shardwise_file file, const char* name, const char* key,
                                    const char* value) {
  return set_attribute(__func__, file, name, key,
                       [&] { return std::string(text_of(value, "value")); });
}

shardwise_status shardwise_get_attribute(shardwise_file file, const char* name, const char* key,
                                         shardwise_array* result) {
  return producing(__func__, file, "file", [&](const FileObject& open, Result& out) {
    out.aim(result);
    out.deliver(attribute_of<Array>(open, name, key));
  });
}

shardwise_status shardwise_get_integer(shardwise_file file, const char* name, const char* key,
                                       int64_t* value) {
  return collective(__func__, file, "file", [&](const FileObject& open) {
    std::int64_t& answer = required(value, "value");
    const Array number = number_of(open, name, key, uint64, "integer");
    if (number.dtype() == uint64 && number.item<std::int64_t>() < 0) {
      refuse(fmt::format("attribute '{}' of '{}' is above 2^63 - 1", key, name));
    }
    answer = number.item<std::int64_t>();
  });
}

shardwise_status shardwise_get_real(shardwise_file file, const char* name, const char* key,
                                    double* value) {
  return collective(__func__, file, "file", [&](const FileObject& open) {
    double& answer = required(value, "value");
    answer = number_of(open, name, key, float64, "real number").item<double>();
  });
}

shardwise_status shardwise_get_text(shardwise_file file, const char* name, const char* key,
                                    const char** value) {
  return collective(__func__, file, "file", [&](FileObject& open) {
    const char*& answer = required(value, "value");
    open.text = attribute_of<std::string>(open, name, key);
    answer = open.text.c_str();
  });
}
