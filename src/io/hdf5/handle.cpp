#include "io/hdf5/handle.hpp"

#include <array>
#include <limits>

namespace shardwise::io {
namespace {

thread_local std::exception_ptr kept_cause;

herr_t take_innermost(unsigned /*depth*/, const H5E_error2_t* entry, void* data) noexcept {
  auto& text = *static_cast<std::array<char, 512>*>(data);
  if (text[0] == '\0' && entry->desc != nullptr) {
    std::string_view(entry->desc).copy(text.data(), text.size() - 1);
  }
  return 0;
}

}  // namespace

void keep_cause(std::exception_ptr cause) noexcept { kept_cause = std::move(cause); }

void throw_kept_cause() {
  if (kept_cause) std::rethrow_exception(std::exchange(kept_cause, nullptr));
}

void throw_hdf5_error() {
  throw_kept_cause();
  std::array<char, 512> text{};
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &text);
  throw Hdf5Error(text[0] == '\0' ? "it gives no reason" : text.data());
}

QuietHdf5::QuietHdf5() : changed_(H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_) >= 0) {
  if (changed_) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  kept_cause = nullptr;
}

QuietHdf5::~QuietHdf5() {
  if (changed_) H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

Id make_space(const core::Dims& extents) {
  if (extents.empty()) return Id(H5Screate(H5S_SCALAR));
  return Id(H5Screate_simple(static_cast<int>(extents.size()), to_sizes(extents).data(), nullptr));
}

core::Dims extents_of(hid_t space) {
  std::vector<hsize_t> sizes(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  core::Dims extents;
  hsize_t room = std::numeric_limits<std::int64_t>::max() / 32;
  for (const hsize_t size : sizes) {
    if (size > room) throw Hdf5Error("the shape has more elements than any array can");
    if (size > 0) room /= size;
    extents.push_back(static_cast<std::int64_t>(size));
  }
  return extents;
}

core::Dims shape_of_dataset(hid_t dataset) { return extents_of(Id(H5Dget_space(dataset))); }

std::vector<hsize_t> limits_of(hid_t space) {
  std::vector<hsize_t> limits(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, nullptr, limits.data()));
  return limits;
}

bool is_unlimited(hid_t dataset, int axis) {
  const std::vector<hsize_t> limits = limits_of(Id(H5Dget_space(dataset)));
  return axis < std::ssize(limits) && limits[axis] == H5S_UNLIMITED;
}

core::Dims chunk_extents_of(hid_t creation) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int axes = checked(H5Pget_chunk(creation, extents.size(), extents.data()));
  return {extents.begin(), extents.begin() + axes};
}

std::string file_name_of(hid_t object) {
  return fetch_text([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

bool has_user_block(hid_t object) {
  hsize_t bytes = 0;
  checked(H5Pget_userblock(Id(H5Fget_create_plist(Id(H5Iget_file_id(object)))), &bytes));
  return bytes > 0;
}

}  // namespace shardwise::io
