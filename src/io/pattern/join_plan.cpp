#include "io/pattern/join_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <shardwise/elementwise.hpp>
#include <shardwise/reduction.hpp>

#include <set>
#include "array/handle.hpp"
#include "core/text.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

bool has_key(const EntryInfo& entry, std::string_view key) {
  return std::ranges::any_of(entry.attributes, [&](const AttributeInfo& one) {
    return one.key == key && one.unreadable.empty();
  });
}

std::string text_at_key(Reader& file, const EntryInfo& entry, const char* key) {
  const AttributeValue value =
      has_key(entry, key) ? file.attribute(entry.name, key) : AttributeValue();
  return value.dtype ? "" : value.bytes;
}

/// The name of the variable that has a coordinate's bounds, in the same units.
std::string bounds_of(Reader& file, const EntryInfo& coordinate) {
  return text_at_key(file, coordinate, has_key(coordinate, "bounds") ? "bounds" : "climatology");
}

bool are_packed_alike(const std::optional<Packing>& a, const std::optional<Packing>& b) {
  if (!a || !b) return !a && !b;
  const auto value = [](const std::optional<Scalar>& bound) {
    return bound ? std::optional(bound->value()) : std::nullopt;
  };
  return std::tie(a->stored, a->numbers, a->unpacked, a->scale_factor, a->add_offset) ==
             std::tie(b->stored, b->numbers, b->unpacked, b->scale_factor, b->add_offset) &&
         value(a->valid_min) == value(b->valid_min) && value(a->valid_max) == value(b->valid_max) &&
         std::ranges::equal(a->missing, b->missing, {}, value, value);
}

/// Whether two arrays of one shape read as the same values.
bool hold_same_values(Reader& first, Reader& other, const std::string& name) {
  const std::array arrays = {first.open(name, {}), other.open(name, {})};
  if (arrays[0]->info().fortran_order != arrays[1]->info().fortran_order) return false;
  const Tiling tiles(arrays[0]->shape_in_file(), 1 << 20);
  for (std::int64_t number = 0; number < tiles.count(); ++number) {
    const Array a = read_values(*arrays[0], slice_of(tiles[number]));
    const Array b = read_values(*arrays[1], slice_of(tiles[number]));
    if (!all((a == b) | (isnan(a) & isnan(b))).item<bool>()) return false;
  }
  return true;
}

class JoinPlanner {
 public:
  JoinPlanner(PatternFiles& files, const EntryInfo& first, const InfoOptions& options)
      : files_(files), first_file_(files.open(0)), first_(first), options_(options) {}

  JoinPlan plan() {
    plan_.axis = choose_axis();
    find_coordinates();
    const std::optional<Packing> packing =
        first_file_->reader->open(first_.name, meant())->info().packing;
    for (std::size_t index = 0; index < files_.count() && plan_.unreadable.empty(); ++index) {
      const std::shared_ptr<PatternFile> file = files_.open(index);
      Reader& reader = *file->reader;
      const EntryInfo piece = reader.describe(first_.name, options_);
      std::string why = index == 0 ? "" : why_unfit(reader, piece);
      if (why.empty()) {
        const std::unique_ptr<StoredArray> array = reader.open(first_.name, meant());
        plan_.is_packed_alike &= are_packed_alike(packing, array->info().packing);
        if (plan_.untrusted.empty()) plan_.untrusted = array->why_untrusted();
        if (!plan_.is_packed_alike && options_.unpack == false && plan_.axis) {
          why = "their stored numbers are packed differently, so only their values can be joined";
        }
      }
      if (!why.empty()) {
        plan_.unreadable =
            fmt::format("'{}' does not fit '{}': {}", files_.path(index), files_.path(0), why);
        break;
      }
      const Stamp stamp = file->source->file.stamp().value_or(Stamp());
      const std::int64_t before = index == 0 ? 0 : plan_.pieces.back().end;
      plan_.pieces.push_back(
          {before + (piece.shape.size() == 0 ? 1 : piece.shape[plan_.axis.value_or(0)]),
           stamp.bytes, stamp.changed_second, stamp.changed_nanosecond});
      plan_.stored_bytes += piece.stored_bytes;
    }
    return plan_;
  }

 private:
  /// What the stored numbers stand for counts, even where they are wanted as they are.
  InfoOptions meant() const { return {options_.unpack == false ? std::nullopt : options_.unpack}; }

  // With names, the files are joined along their unlimited dimension, or else the first of the
  // array with the most axes. An array on that one's other dimensions, such as a latitude, is kept.
  std::optional<int> choose_axis() {
    const int axes = static_cast<int>(first_.shape.size());
    if (options_.join_axis)
      return core::resolve_axis("join_axis", *options_.join_axis, std::max(axes, 1));
    if (first_.unlimited_axes.size() == 1) return first_.unlimited_axes[0];
    Reader& reader = *first_file_->reader;
    const std::string group = parent_name(first_.name);
    if (first_.name.empty() || first_.name == "/" || (axes > 0 && first_.dimensions.empty()) ||
        reader.dimensions(group).empty()) {
      return 0;
    }
    std::vector<EntryInfo> entries;
    std::set<std::string> bounds;
    for (const std::string& member : reader.members(group)) {
      entries.push_back(reader.describe(member_name(group, member), {.unpack = false}));
      bounds.insert(bounds_of(reader, entries.back()));
    }
    EntryInfo widest;
    for (EntryInfo& entry : entries) {
      if (bounds.contains(base_name(entry.name))) continue;
      const auto rank = [](const EntryInfo& one) {
        return std::pair(!one.unlimited_axes.empty() && !one.dimensions.empty(),
                         one.dimensions.size());
      };
      if (rank(entry) > rank(widest)) widest = std::move(entry);
    }
    if (widest.dimensions.empty()) return 0;
    const bool has_records = !widest.unlimited_axes.empty();
    is_guessed_ = !has_records;
    const std::string& joined = widest.dimensions[has_records ? widest.unlimited_axes[0] : 0];
    const auto found = std::ranges::find(first_.dimensions, joined);
    if (found != first_.dimensions.end())
      return static_cast<int>(found - first_.dimensions.begin());
    const bool is_kept =
        has_records ||
        (axes > 0 ? std::ranges::count(widest.dimensions, first_.dimensions[0]) > 0
                  : text_at_key(reader, widest, "coordinates").find(base_name(first_.name)) !=
                        std::string::npos);
    return is_kept ? std::nullopt : std::optional(0);
  }

  void find_coordinates() {
    for (int axis = 0; axis < std::ssize(first_.dimensions); ++axis) {
      for (std::string group = parent_name(first_.name); !first_.dimensions[axis].empty();
           group = parent_name(group)) {
        const std::string name = member_name(group, first_.dimensions[axis]);
        if (first_file_->reader->contains(name)) {
          const EntryInfo entry = first_file_->reader->describe(name, {});
          if (entry.dimensions == std::vector{first_.dimensions[axis]} &&
              entry.unreadable.empty()) {
            coordinates_.emplace_back(entry, axis == plan_.axis);
          }
          break;
        }
        if (group == "/") break;
      }
    }
  }

  std::string why_other_meaning(const EntryInfo& first, Reader& reader, const EntryInfo& other,
                                bool with_units) {
    for (const char* key : {"units", "calendar"}) {
      const std::string a = text_at_key(*first_file_->reader, first, key);
      const std::string b = text_at_key(reader, other, key);
      if ((with_units || key[0] != 'u') && !mean_the_same(key, a, b)) {
        return fmt::format("the {} of {} {} {} and {}", key, core::quote(first.name),
                           key[0] == 'u' ? "are" : "is", core::quote(b), core::quote(a));
      }
    }
    return {};
  }

  std::string why_unfit(Reader& reader, const EntryInfo& piece) {
    if (piece.kind != EntryKind::dataset) return "it is not an array there";
    if (!piece.unreadable.empty()) return piece.unreadable;
    const char* hint = options_.join_axis ? "" : "; --join-axis or .join_axis chooses the axis";
    core::Dims fitting = core::to_dims(first_.shape);
    if (plan_.axis && piece.shape.size() == fitting.size() && !fitting.empty()) {
      fitting[*plan_.axis] = piece.shape[*plan_.axis];
    }
    if (fitting != core::to_dims(piece.shape)) {
      return fmt::format("their shapes are {} and {}, and {}{}",
                         core::to_text(core::to_dims(piece.shape)),
                         core::to_text(core::to_dims(first_.shape)),
                         plan_.axis ? fmt::format("only axis {} may differ", *plan_.axis)
                                    : "it lacks the joined dimension",
                         hint);
    }
    if (piece.dtype != first_.dtype) {
      return fmt::format("their dtypes are {} and {}; 'shardwise merge --dtype' joins such files",
                         dtype_name(piece.dtype.value()), dtype_name(first_.dtype.value()));
    }
    if (!piece.dimensions.empty() && !first_.dimensions.empty() &&
        piece.dimensions != first_.dimensions) {
      return fmt::format("their dimensions are {} and {}", some_of(piece.dimensions),
                         some_of(first_.dimensions));
    }
    if (std::string why = why_other_meaning(first_, reader, piece, true); !why.empty()) return why;
    if (!plan_.axis && !hold_same_values(*first_file_->reader, reader, first_.name)) {
      return fmt::format(
          "its values differ, and it lacks the dimension along which the files are joined{}", hint);
    }
    // Times may be counted from another date in each file. Only they themselves cannot be joined
    // then.
    for (const auto& [coordinate, is_joined] : coordinates_) {
      if (!reader.contains(coordinate.name)) continue;
      const EntryInfo other = reader.describe(coordinate.name, {});
      Reader& first = *first_file_->reader;
      const bool needs_units = !is_joined || bounds_of(first, coordinate) == base_name(first_.name);
      if (std::string why = why_other_meaning(coordinate, reader, other, needs_units); !why.empty())
        return why;
      if (is_joined && !is_guessed_) continue;
      const bool is_same = other.shape == coordinate.shape && other.unreadable.empty() &&
                           why_other_meaning(coordinate, reader, other, true).empty() &&
                           hold_same_values(first, reader, coordinate.name);
      if (is_same != is_joined) continue;
      return fmt::format(
          "their coordinate {} {}{}", core::quote(coordinate.name),
          is_joined ? "is the same, so they do not follow each other along it" : "differs", hint);
    }
    return {};
  }

  PatternFiles& files_;
  std::shared_ptr<PatternFile> first_file_;
  const EntryInfo& first_;
  InfoOptions options_;
  std::vector<std::pair<EntryInfo, bool>> coordinates_;  // And whether it is of the joined axis.
  bool is_guessed_ = false;
  JoinPlan plan_;
};

}  // namespace

bool JoinPlan::Piece::is_of(const Descriptor& file) const {
  const Stamp stamp = file.stamp().value_or(Stamp());
  return stamp == Stamp{stamp.inode, file_bytes, changed_second, changed_nanosecond};
}

std::string plan_join(PatternFiles& files, const EntryInfo& first, const InfoOptions& options) {
  JoinPlan plan;
  try {
    plan = JoinPlanner(files, first, options).plan();
  } catch (const FileError& error) {
    plan.unreadable = error.what();
  }
  Words words;
  words.put_text(plan.unreadable);
  words.put_text(plan.untrusted);
  words.put({plan.axis.value_or(-1), plan.is_packed_alike ? 1 : 0, plan.stored_bytes});
  for (const JoinPlan::Piece& piece : plan.pieces) {
    words.put({piece.end, piece.file_bytes, piece.changed_second, piece.changed_nanosecond});
  }
  return words.text();
}

JoinPlan to_join_plan(std::string text) {
  Words words(std::move(text));
  JoinPlan plan{words.take_text(), words.take_text()};
  const core::Dims numbers = words.take_dims();
  if (numbers[0] >= 0) plan.axis = static_cast<int>(numbers[0]);
  plan.is_packed_alike = numbers[1] != 0;
  plan.stored_bytes = numbers[2];
  while (!words.at_end()) {
    const core::Dims piece = words.take_dims();
    plan.pieces.push_back({piece[0], piece[1], piece[2], piece[3]});
  }
  return plan;
}

}  // namespace shardwise::io
