#include "files/destination.hpp"

#include <fmt/format.h>
#include <shardwise/reduction.hpp>

#include <algorithm>
#include <functional>

#include "frame/dtype_kind.hpp"
#include "frame/text.hpp"
#include "language/source.hpp"

namespace shardwise::command {

Destination::Destination(const Session& session, Output& output, std::string name,
                         const Joined& source, const StorageOptions& options,
                         const std::vector<std::string>& dimensions)
    : session_(session),
      output_(output),
      name_(std::move(name)),
      source_(source),
      extents_(source.extents()) {
  const Input& model = source.first();
  const bool is_widened = output.storable(model.stored_dtype()) != model.stored_dtype();
  unpacks_ = !source.is_packed_alike() ||
             (model.packing() &&
              (options.dtype || model.options().unpack || !output.has_names() || is_widened));
  dtype_ = options.dtype ? parse_dtype(*options.dtype)
                         : output.storable(unpacks_ || !model.packing() ? source.dtype()
                                                                        : model.stored_dtype());
  if (unpacks_ && output.has_names() && !is_inexact(dtype_) && dtype_ != bool_) {
    filling_.emplace(dtype_, model.packing());
  }
  WriteOptions write = choose_storage(session, output, options, model, extents_, dtype_);
  write.dimensions = dimensions;
  const bool is_compressed = write.gzip > 0 || write.zstd > 0;
  check_room(is_compressed);
  declare(write);
  const EntryInfo made = output.file().info(name_);
  if (const std::optional<Shape> chunks = made.shards ? made.shards : made.chunks) {
    chunks_.emplace(chunks->begin(), chunks->end());
    whole_chunks_ = is_compressed || write.checksum || output.is_zarr() ||
                    bytes_in(*chunks_) <= largest_held_chunk;
  }
}

void Destination::declare(WriteOptions write) {
  try {
    output_.file().declare(name_, extents_, dtype_, write);
  } catch (const ArgumentError&) {
    // Only a refusal tells that this build lacks zstd, which the user has not asked for.
    if (write.zstd == 0 || output_.options().zstd) throw;
    write.zstd = 0;
    write.gzip = usual_gzip_level;
    output_.file().declare(name_, extents_, dtype_, write);
  }
}

// Chunks take their room one at a time, so they would fill the disk before they failed.
void Destination::check_room(bool is_compressed) const {
  constexpr double best_gzip_ratio = 1032;
  const double least = bytes_in(extents_) / (is_compressed ? best_gzip_ratio : 1);
  session_.comm().collectively([&] {
    if (session_.comm().rank() != 0) return;
    require_room(output_.folder(), least, in_quotes(output_.file_name()));
  });
}

double Destination::bytes_in(const Extents& box) const {
  return static_cast<double>(volume(box)) * static_cast<double>(itemsize(dtype_));
}

void Destination::take_attributes(std::vector<std::string> except) {
  const Input& source = source_.first();
  if (!output_.has_names()) {
    if (source.stored().attributes.empty()) return;
    session_.note("a .npy file has no attributes, so those of the source are left out");
    return;
  }
  for (const std::string& key : source_.disputed()) except.push_back(key);
  if (!source.stored().dimensions.empty() && (!source.is_whole() || source.stored().join_axis)) {
    except.emplace_back("actual_range");
  }
  if (unpacks_ && source.packing()) {
    except.insert(except.end(), source.packing()->attributes.begin(),
                  source.packing()->attributes.end());
  }
  // Under --no-unpack a cast keeps the numbers, but not the bits that this attribute is about.
  if (!unpacks_ && dtype_ != source.stored_dtype() &&
      std::ranges::count(source.stored().attributes, "_Unsigned", &AttributeInfo::key) > 0) {
    throw ArgumentError(
        fmt::format("{} has the attribute _Unsigned, so --dtype would change what its stored "
                    "numbers mean; give --unpack",
                    in_quotes(source.text())));
  }
  const std::vector<std::string> left = output_.file().copy_attributes(
      name_, source.file(), source.stored().name, except, {.packed = !unpacks_});
  if (!left.empty()) {
    session_.note(
        "these attributes point into the source file or would mislead, and are left out: " +
        printable(join_words(left)));
  }
}

Extents Destination::grain() const {
  return whole_chunks_
             ? *chunks_
             : run_within(chunks_.value_or(extents_), long_run(block_of(source_.first())));
}

void Destination::expect_pieces() {
  if (source_.count() == 1 || volume(extents_) == 0) return;
  const int axis = source_.axis();
  const double visits = static_cast<double>(source_.count()) * static_cast<double>(grain()[axis]) /
                        static_cast<double>(extents_[axis]);
  if (visits <= most_visits_per_chunk) return;
  gathered_.emplace(session_.comm(), extents_, dtype_, grain(), block_of(source_.first()),
                    output_.folder());
}

Cast Destination::to_stored(const Input& source, const Array& stored, const Extents& offset) {
  if (!unpacks_) return checked_cast(stored, dtype_, source.text(), offset);
  const ExactValues values = source.values_of(stored);
  if (filling_) return filling_->cast(values, source.text(), offset);
  // Here a missing value becomes NaN, or is refused as one.
  const bool needs_nan =
      values.missing.has_value() && (is_inexact(dtype_) || any(values.missing).item<bool>());
  return checked_cast(needs_nan ? unpack(stored, source.packing().value()) : values.numbers, dtype_,
                      source.text(), offset);
}

void Destination::fill_from(const Input& piece, const Extents& offset) {
  may_have_gaps_ |=
      piece.packing() && (!piece.packing()->missing.empty() || piece.packing()->valid_min ||
                          piece.packing()->valid_max || is_inexact(piece.stored_dtype()));
  Extents start(offset.size());  // Of the part of the piece that is being stored.
  const auto store = [&](const Region& region, const Array& values) {
    Extents in_piece = start;
    std::ranges::transform(in_piece, region.offset, in_piece.begin(), std::plus());
    Extents place = offset;
    std::ranges::transform(place, in_piece, place.begin(), std::plus());
    SharedPasses one_pass;
    const Cast cast = to_stored(piece, values, in_piece);
    gathered_ ? gathered_->put(cast.values, place)
              : output_.file().write_region(name_, cast.values, place);
    one_pass.finish();
    cast.verify();
  };
  if (gathered_) {
    const std::int64_t block = block_of(piece);
    return sweep(session_.comm(), piece.text(), piece.extents(), piece.grain(block), block,
                 [&](const Region& region) { store(region, piece.read_stored(region)); });
  }
  const Counterpart target{grain(), whole_chunks_, output_.folder()};
  const int axis = source_.axis();
  const std::int64_t begun = output_.is_zarr() && chunks_ ? offset[axis] % (*chunks_)[axis] : 0;
  if (begun == 0) return take_beside(piece, target, store);
  // The files that the last piece began are finished first, so that all others are written whole.
  const std::int64_t extent = piece.extents()[axis];
  const std::int64_t head = std::min(target.grain[axis] - begun, extent);
  take_beside(piece.part(axis, {.count = head}), target, store);
  start[axis] = head;
  take_beside(piece.part(axis, {.start = head, .count = extent - head}), target, store);
}

void Destination::fill() {
  const Progress progress(session_.comm());
  expect_pieces();
  source_.for_each([&](const Input& piece, const Extents& offset) { fill_from(piece, offset); });
  if (gathered_) {
    sweep(session_.comm(), "writing", extents_, grain(), block_of(source_.first()),
          [&](const Region& region) {
            output_.file().write_region(name_, gathered_->get(region), region.offset);
          });
  }
  mark_missing_values();
}

void Destination::mark_missing_values() {
  if (const std::optional<Array> fill = filling_ ? filling_->fill_value() : std::nullopt) {
    output_.file().set_attribute(name_, "_FillValue", *fill);
  } else if (unpacks_ && may_have_gaps_) {
    output_.mark_nan_as_missing(name_, dtype_);
  }
}

}  // namespace shardwise::command
