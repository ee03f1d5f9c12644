#include "io/pattern/reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <set>
#include "array/handle.hpp"
#include "core/dtype.hpp"
#include "io/codecs/codec.hpp"
#include "io/pattern/join_plan.hpp"
#include "io/transfer/strided_copy.hpp"
#include "io/transfer/tiling.hpp"

namespace shardwise::io {
namespace {

/// `info` describes the array in the first file, and then the joined one.
void apply_plan(EntryInfo& info, const JoinPlan& plan) {
  info.unreadable = plan.unreadable;
  if (!plan.axis || !plan.unreadable.empty()) return;
  const int axis = *plan.axis;
  core::Dims shape = info.shape.size() == 0 ? core::Dims{1} : core::to_dims(info.shape);
  // Reading across the files at each step would open them all again and again.
  const int slowest = info.fortran_order ? static_cast<int>(shape.size()) - 1 : 0;
  if (!info.chunks && axis != slowest && core::volume(shape) > 0) {
    if (info.fortran_order) std::ranges::reverse(shape);
    core::Dims chunks = Tiling(shape, 1 << 17).step();
    if (info.fortran_order) {
      std::ranges::reverse(shape);
      std::ranges::reverse(chunks);
    }
    info.chunks = core::to_shape(chunks);
    info.divisible_chunks = true;
  }
  shape[axis] = plan.pieces.back().end;
  core::check_extents("the files of a pattern", shape);
  info.shape = core::to_shape(shape);
  info.join_axis = axis;
  info.stored_bytes = plan.stored_bytes;
  if (plan.is_packed_alike) return;
  info.packing.reset();
  info.stored_type = dtype_name(info.dtype.value());
  std::erase_if(info.attributes, [](const AttributeInfo& one) { return is_packing_key(one.key); });
}

class JoinedArray final : public StoredArray {
 public:
  JoinedArray(PatternFiles& files, const StoredArray& first, JoinPlan plan,
              const InfoOptions& options)
      : files_(files), plan_(std::move(plan)), unpack_(options.unpack) {
    info_ = first.info();
    apply_plan(info_, plan_);
    origin_ = first.origin();
    uses_default_fill_ = first.uses_default_fill() && plan_.is_packed_alike;
  }

  void read(const core::Slice& slice, std::byte* values) override {
    const int axis =
        info_.fortran_order ? static_cast<int>(slice.size()) - 1 - *plan_.axis : *plan_.axis;
    const core::Dims strides = byte_strides(counts_of(slice), core::width_of(stored_dtype()));
    core::Slice part = slice;
    for (std::int64_t done = 0; done < slice[axis].count; done += part[axis].count) {
      const std::int64_t start = slice[axis].start + done * slice[axis].step;
      const auto piece = std::ranges::upper_bound(plan_.pieces, start, {}, &JoinPlan::Piece::end);
      part[axis] = core::restrict_to(slice[axis], piece == plan_.pieces.begin() ? 0 : piece[-1].end,
                                     piece->end);
      const std::size_t index = piece - plan_.pieces.begin();
      read_piece(open_piece(index), part, values + done * strides[axis], strides);
      if (verified_.insert(index).second) array_->verify();
    }
  }

  void hold_files() override { files_.hold(); }
  std::string why_untrusted() const override { return plan_.untrusted; }

 private:
  StoredArray& open_piece(std::size_t index) {
    if (array_ && index == index_) return *array_;
    array_.reset();
    file_ = files_.open(index);
    if (!plan_.pieces[index].is_of(file_->source->file)) {
      throw FileError(
          fmt::format("'{}' has changed since its pattern was opened, or this node finds another "
                      "file there; open it again",
                      files_.path(index)));
    }
    index_ = index;
    array_ = file_->reader->open(info_.name, {unpack_});
    return *array_;
  }

  void read_piece(StoredArray& piece, core::Slice part, std::byte* values,
                  core::Dims strides) const {
    if (piece.info().shape.size() == 0) {
      part = {};
      strides = {};
    }
    if (piece.info().fortran_order != info_.fortran_order) {
      std::ranges::reverse(part);
      std::ranges::reverse(strides);
    }
    const std::int64_t width = core::width_of(stored_dtype());
    const core::Dims counts = counts_of(part);
    const core::Dims dense = byte_strides(counts, width);
    if (plan_.is_packed_alike && dense == strides) return piece.read(part, values);
    Scratch memory;
    std::byte* read = memory.take(core::volume(counts) * width).data();
    if (plan_.is_packed_alike) {
      piece.read(part, read);
    } else {
      graph::read(arrays::handle_of("File::read", read_values(piece, part)).node, read);
    }
    copy_strided(counts, width, read, dense, values, strides);
  }

  PatternFiles& files_;
  JoinPlan plan_;
  std::optional<bool> unpack_;
  std::set<std::size_t> verified_;
  std::size_t index_ = 0;
  std::shared_ptr<PatternFile> file_;
  std::unique_ptr<StoredArray> array_;
};

class PatternReader final : public Reader {
 public:
  PatternReader(Source& source, std::unique_ptr<Reader> first, std::vector<std::string> paths)
      : Reader(source.place.label),
        notes_(source.notes),
        first_(std::move(first)),
        files_(std::move(paths)) {}

  bool contains(const std::string& name) override { return first_->contains(name); }
  std::vector<std::string> members(const std::string& group) override {
    return first_->members(group);
  }
  const Session* hdf5_session() const override { return first_->hdf5_session(); }
  std::string identity_of_group(const std::string& name) override {
    return first_->identity_of_group(name);
  }

  AttributeValue attribute(const std::string& name, const std::string& key) override {
    return first_->attribute(name, key);
  }

  EntryInfo describe(const std::string& name, const InfoOptions& options) override {
    EntryInfo info = first_->describe(name, options);
    if (info.kind == EntryKind::dataset && info.unreadable.empty())
      apply_plan(info, plan_of(name, options));
    return info;
  }

  std::unique_ptr<StoredArray> open(const std::string& name, const InfoOptions& options) override {
    std::unique_ptr<StoredArray> first = first_->open(name, options);
    if (!first->info().unreadable.empty()) return first;
    JoinPlan plan = plan_of(name, options);
    if (!plan.axis && plan.unreadable.empty()) return first;
    return std::make_unique<JoinedArray>(files_, *first, std::move(plan), options);
  }

 private:
  JoinPlan plan_of(const std::string& name, const InfoOptions& options) {
    const std::string key = fmt::format("join {} {} {}", options.unpack ? int(*options.unpack) : -1,
                                        options.join_axis.value_or(core::max_axes), name);
    return to_join_plan(notes_.get(key, [&] {
      return plan_join(files_, files_.open(0)->reader->describe(name, options), options);
    }));
  }

  Notes& notes_;
  std::unique_ptr<Reader> first_;
  PatternFiles files_;
};

}  // namespace

std::unique_ptr<Reader> read_pattern(Source& source, std::unique_ptr<Reader> first,
                                     std::vector<std::string> paths) {
  return std::make_unique<PatternReader>(source, std::move(first), std::move(paths));
}

}  // namespace shardwise::io
