#include "topics.hpp"

namespace shardwise::python {
namespace {

using Path = std::filesystem::path;
using Name = std::string_view;
using Names = std::vector<std::string>;
/// The fields of WriteOptions, in their order.
using Writing = std::tuple<int, Maybe<Extents>, bool, bool, Maybe<int>, Names, int, Maybe<Extents>>;

Maybe<Shape> shape_of(const Maybe<Extents>& extents) {
  return extents ? Maybe<Shape>(*extents) : std::nullopt;
}

WriteOptions write_options(const Writing& given) {
  const auto& [gzip, chunks, overwrite, checksum, root, dimensions, zstd, shards] = given;
  return {gzip, shape_of(chunks), overwrite, checksum, root, dimensions, zstd, shape_of(shards)};
}

nb::object shape_to_python(const Maybe<Shape>& shape) {
  if (!shape) return nb::none();
  return tuple_of({shape->begin(), shape->end()});
}

nb::object number_to_python(const Maybe<Scalar>& number) {
  return number ? std::visit([](auto value) { return nb::cast(value); }, number->value())
                : nb::none();
}

nb::tuple texts_of(const Names& names) {
  nb::list texts;
  for (const std::string& name : names) texts.append(text_of(name));
  return nb::tuple(texts);
}

nb::object packing_fields(const Maybe<Packing>& packing) {
  if (!packing) return nb::none();
  nb::list missing;
  for (const Scalar& mark : packing->missing) missing.append(number_to_python(mark));
  return nb::make_tuple(packing->stored, packing->numbers, packing->unpacked, nb::tuple(missing),
                        number_to_python(packing->valid_min), number_to_python(packing->valid_max),
                        packing->scale_factor, packing->add_offset, texts_of(packing->attributes));
}

nb::dict entry_fields(const EntryInfo& entry) {
  nb::dict attributes;
  for (const AttributeInfo& each : entry.attributes)
    attributes[text_of(each.key)] = text_of(each.unreadable);
  nb::dict fields;
  fields["name"] = text_of(entry.name);
  fields["kind"] = static_cast<int>(entry.kind);
  fields["link"] = static_cast<int>(entry.link);
  fields["link_target"] = text_of(entry.link_target);
  fields["unreadable"] = text_of(entry.unreadable);
  fields["damaged"] = entry.damaged;
  fields["attributes"] = attributes;
  fields["shape"] = shape_to_python(entry.shape);
  fields["dtype"] = entry.dtype;
  fields["stored_type"] = text_of(entry.stored_type);
  fields["storage"] = static_cast<int>(entry.storage);
  fields["fortran_order"] = entry.fortran_order;
  fields["chunks"] = shape_to_python(entry.chunks);
  fields["filters"] = texts_of(entry.filters);
  fields["gzip"] = entry.gzip;
  fields["zstd"] = entry.zstd;
  fields["checksum"] = entry.checksum;
  fields["unlimited_axes"] = nb::tuple(nb::cast(entry.unlimited_axes));
  fields["stored_bytes"] = entry.stored_bytes;
  fields["external_files"] = texts_of(entry.external_files);
  fields["packing"] = packing_fields(entry.packing);
  fields["dimensions"] = texts_of(entry.dimensions);
  fields["shards"] = shape_to_python(entry.shards);
  fields["fields"] = texts_of(entry.fields);
  fields["join_axis"] = entry.join_axis;
  return fields;
}

template <class Work>
auto in_turn(Work work) {
  const Collective unlocked;
  return work();
}

void bind_looking(nb::class_<File>& c) {
  define<Collective>(c, "format", [](const File& file) { return file.format(); });
  define<Collective>(c, "contains",
                     [](const File& file, Name name) { return file.contains(name); });
  define<Collective>(c, "dimensions",
                     [](const File& file, Name group) { return file.dimensions(group); });
  c.def("list", [](const File& file, Name group) {
    return texts_of(in_turn([&] { return file.list(group); }));
  });
  c.def("entries",
        [](const File& file, Name name, bool walks, Maybe<bool> unpack, Maybe<int> join_axis) {
          const InfoOptions options{unpack, join_axis};
          nb::list entries;
          for (const EntryInfo& entry : in_turn([&] {
                 return walks ? file.walk(name, options) : std::vector{file.info(name, options)};
               })) {
            entries.append(entry_fields(entry));
          }
          return entries;
        });
  c.def("attribute", [](const File& file, Name name, Name key) -> nb::object {
    const Attribute value = in_turn([&] { return file.attribute(name, key); });
    if (const auto* text = std::get_if<std::string>(&value)) return text_of(*text);
    return to_python(std::get<Array>(value));
  });
}

void bind_reading(nb::class_<File>& c) {
  c.def("read",
        [](const File& file, Name name, Maybe<int> of_rank, const Creation& how, Maybe<int> axis,
           const Maybe<Partition>& partition, const Maybe<nb::list>& selectors, bool allow_external,
           Maybe<bool> unpack, Maybe<int> join_axis, bool streamed, Maybe<std::int64_t> tile) {
          const auto& [dtype, device, split] = how;
          ReadOptions options{dtype,  device,    axis,  partition, {},  allow_external,
                              unpack, join_axis, split, streamed,  tile};
          if (selectors) options.selection = selection_from(*selectors);
          return in_turn([&] {
            return of_rank ? file.read_per_rank(name, *of_rank, options) : file.read(name, options);
          });
        });
  c.def("read_block",
        [](const File& file, Handle& piece, Name name, const Extents& global_shape,
           const Extents& offset, bool allow_external, Maybe<bool> unpack, Maybe<int> join_axis) {
          note_ranks();
          Handle::change({&piece}, [&] {
            file.read_block(name, piece.changing(), {global_shape, offset},
                            {allow_external, unpack, join_axis});
          });
        });
  define<Collective>(c, "read_tree",
                     [](const File& file, Name group, Maybe<Device> device, bool allow_external,
                        Maybe<bool> unpack) {
                       return leaves_of(read_tree(file, group, {device, allow_external, unpack}));
                     });
}

void bind_writing(nb::class_<File>& c) {
  define<Collective>(c, "write",
                     [](File& file, Name name, const Maybe<Array>& x, const Writing& how) {
                       file.write(name, or_none(x), write_options(how));
                     });
  define<Collective>(c, "write_per_rank",
                     [](File& file, Name name, const Maybe<Array>& x, const Writing& how) {
                       file.write_per_rank(name, or_none(x), write_options(how));
                     });
  define<Collective>(c, "write_block",
                     [](File& file, Name name, const Array& piece, const Extents& global_shape,
                        const Extents& offset, const Writing& how) {
                       file.write_block(name, piece, {global_shape, offset}, write_options(how));
                     });
  define<Collective>(c, "write_tree",
                     [](File& file, Name group, const Leaves& leaves, const Writing& how) {
                       write_tree(file, group, tree_of(leaves), write_options(how));
                     });
  define<Collective>(
      c, "append",
      [](File& file, Name name, const Maybe<Array>& x, int axis, bool packed, const Writing& how) {
        const WriteOptions common = write_options(how);
        file.append(name, or_none(x),
                    {axis, common.gzip, common.chunks, common.checksum, common.root, packed,
                     common.dimensions, common.zstd});
      });
  define<Collective>(c, "truncate", [](File& file, Name name, std::int64_t extent, int axis) {
    file.truncate(name, extent, {axis});
  });
  define<Collective>(
      c, "declare",
      [](File& file, Name name, const Extents& shape, DType dtype, const Writing& how) {
        file.declare(name, shape, dtype, write_options(how));
      });
  define<Collective>(c, "write_region",
                     [](File& file, Name name, const Maybe<Array>& x, const Extents& offset,
                        Maybe<int> root) { file.write_region(name, or_none(x), offset, {root}); });
  define<Collective>(c, "create_group", [](File& file, Name name) { file.create_group(name); });
  define<Collective>(c, "remove", [](File& file, Name name) { file.remove(name); });
  define<Collective>(
      c, "set_attribute",
      [](File& file, Name name, Name key, const Maybe<Array>& numbers, const std::string& text) {
        file.set_attribute(name, key, numbers ? Attribute(*numbers) : Attribute(text));
      });
  define<Collective>(c, "copy_attributes",
                     [](File& file, Name name, const File& source, Name source_name,
                        const Names& except, Maybe<bool> packed) {
                       return file.copy_attributes(name, source, source_name, except, {packed});
                     });
  define<Collective>(c, "commit", [](File& file) { file.commit(); });
  define<Collective>(c, "discard", [](File& file) { file.discard(); });
  // As its destructor, which must not meet another thread in HDF5.
  define<Collective>(c, "drop", [](File& file) { const File dropped = std::move(file); });
}

void bind_streaming(nb::module_& m) {
  define(m, "is_streamed", [](const Array& x) { return is_streamed(x); });
  struct Passes {
    std::unique_ptr<SharedPasses> open = std::make_unique<SharedPasses>();
  };
  nb::class_<Passes> passes(m, "SharedPasses");
  passes.def(nb::init<>());
  define<Collective>(passes, "end", [](Passes& own, bool finishes) {
    const std::unique_ptr<SharedPasses> ending = std::move(own.open);
    if (ending && finishes) ending->finish();
  });
}

}  // namespace

void bind_files(nb::module_& m) {
  nb::class_<File> file(m, "File");
  bind_looking(file);
  bind_reading(file);
  bind_writing(file);
  bind_streaming(m);
  define<Collective>(m, "open_file",
                     [](const Communicator& comm, const Path& path, char mode, bool in_place,
                        bool collective, const std::map<std::string, std::string>& hints,
                        Maybe<std::size_t> slab_bytes, bool background) {
                       const TransferOptions transfer{collective, hints, slab_bytes, background};
                       if (mode == 'r') return File::open(comm, path, transfer);
                       return mode == 'w' ? File::create(comm, path, transfer)
                                          : File::update(comm, path, {in_place, transfer});
                     });
  define<Collective>(m, "create_from", detail::create_from);
  define<Collective>(m, "expand_pattern", expand_pattern);
  define<Collective>(m, "write_xdmf",
                     [](const Communicator& comm, const Path& data, const Path& description,
                        const Names& fields, const Maybe<std::string>& time,
                        const std::vector<double>& origin, const std::vector<double>& spacing) {
                       write_xdmf(comm, data, description, {fields, time, origin, spacing});
                     });
  m.def("abandon_files", File::abandon_all);
}

}  // namespace shardwise::python
