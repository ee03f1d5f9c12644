#include "io/hdf5/filters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <utility>

namespace shardwise::io {
namespace {

// From The HDF Group's register.
constexpr H5Z_filter_t lzf_filter = 32000;
constexpr H5Z_filter_t blosc_filter = 32001;
constexpr H5Z_filter_t lz4_filter = 32004;
constexpr H5Z_filter_t bitshuffle_filter = 32008;
constexpr H5Z_filter_t zstd_filter = 32015;

std::string filter_name(H5Z_filter_t filter, std::string_view stored_name) {
  // Files need not store a name.
  constexpr std::array<std::pair<H5Z_filter_t, std::string_view>, 14> known = {
      {{H5Z_FILTER_DEFLATE, "gzip"},
       {H5Z_FILTER_SHUFFLE, "shuffle"},
       {H5Z_FILTER_FLETCHER32, "fletcher32"},
       {H5Z_FILTER_SZIP, "szip"},
       {H5Z_FILTER_NBIT, "nbit"},
       {H5Z_FILTER_SCALEOFFSET, "scaleoffset"},
       {307, "bzip2"},
       {lzf_filter, "lzf"},
       {blosc_filter, "blosc"},
       {lz4_filter, "lz4"},
       {bitshuffle_filter, "bitshuffle"},
       {32013, "zfp"},
       {zstd_filter, "zstd"},
       {32026, "blosc2"}}};
  for (const auto& [number, name] : known) {
    if (number == filter) return std::string(name);
  }
  return stored_name.empty() ? fmt::format("filter {}", filter) : std::string(stored_name);
}

std::optional<Codec> codec_of(H5Z_filter_t filter, std::span<const unsigned> values) {
  const auto value = [&](std::size_t index, int otherwise) {
    return index < values.size() ? static_cast<int>(values[index]) : otherwise;
  };
  const auto width = [&](std::size_t index) { return std::max(value(index, 1), 1); };
  switch (filter) {
    case H5Z_FILTER_DEFLATE:
      return Codec{CodecKind::zlib, value(0, 0)};
    case H5Z_FILTER_SHUFFLE:
      return Codec{.kind = CodecKind::shuffle, .width = width(0)};
    case H5Z_FILTER_FLETCHER32:
      return Codec{CodecKind::fletcher32};
    case lzf_filter:
      return Codec{CodecKind::lzf};
    case blosc_filter:
      return Codec{CodecKind::blosc, value(4, 5), width(2), 0, value(6, 0), value(5, 1)};
    case lz4_filter:
      return Codec{CodecKind::hdf5_lz4};
    case bitshuffle_filter:
      return Codec{.kind = value(4, 0) == 2   ? CodecKind::bitshuffle_lz4
                           : value(4, 0) == 3 ? CodecKind::bitshuffle_zstd
                                              : CodecKind::bitshuffle,
                   .width = width(2),
                   .block = std::max(value(3, 0), 0)};
    case zstd_filter:
      return Codec{CodecKind::zstd, value(0, 0)};
    default:
      return std::nullopt;
  }
}

// HDF5 tells a filter nothing of a chunk's size, and takes whatever comes back for a whole one.
thread_local std::int64_t least_lent_bytes = 0;
thread_local std::int64_t most_lent_bytes = 0;

/// Returns 0 for a failure, and HDF5 then stores the chunk without this filter if it may. So it
/// does outside LentFilters, where the caller's own program may be using HDF5.
template <H5Z_filter_t Filter>
std::size_t run_filter(unsigned flags, std::size_t value_count, const unsigned* values,
                       std::size_t bytes, std::size_t* capacity, void** buffer) noexcept try {
  const Codec codec = codec_of(Filter, {values, value_count}).value();
  const bool decodes = (flags & H5Z_FLAG_REVERSE) != 0;
  if (most_lent_bytes == 0) return 0;
  const std::size_t room =
      most_encoded_bytes(decodes ? most_lent_bytes : static_cast<std::int64_t>(bytes));
  std::unique_ptr<void, herr_t (*)(void*)> result(H5allocate_memory(room, decodes), H5free_memory);
  if (!result) throw std::bad_alloc();
  const std::size_t length =
      (decodes ? decode_step : encode_step)(codec, {static_cast<std::byte*>(*buffer), bytes},
                                            {static_cast<std::byte*>(result.get()), room});
  if (decodes && std::cmp_less(length, least_lent_bytes)) {
    throw DamagedChunk(fmt::format("it holds {} of its {} bytes", length, least_lent_bytes));
  }
  // A chunk that these two plugins could not shrink is stored without them, and HDF5 1.10 goes on
  // saying so if the new one has the same length.
  const bool is_optional = Filter == lzf_filter || Filter == blosc_filter;
  if (length == 0 || (!decodes && is_optional && length == bytes)) return 0;
  H5free_memory(std::exchange(*buffer, result.release()));
  *capacity = room;
  return length;
} catch (...) {
  keep_cause(std::current_exception());
  return 0;
}

template <H5Z_filter_t Filter>
void lend_filter(const char* name) {
  if (!why_undecodable(Codecs{codec_of(Filter, {}).value()}).empty() || H5Zfilter_avail(Filter) > 0)
    return;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS,  Filter, 1, 1, name, nullptr, nullptr,
                            run_filter<Filter>};
  checked(H5Zregister(&filter));
}

void lend_filters() {
  lend_filter<lzf_filter>("lzf");
  lend_filter<blosc_filter>("blosc");
  lend_filter<lz4_filter>("lz4");
  lend_filter<bitshuffle_filter>("bitshuffle");
  lend_filter<zstd_filter>("zstd");
}

std::int64_t chunk_bytes_in_memory(hid_t dataset) {
  const Id creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_nfilters(creation) <= 0) return 0;
  return core::volume(chunk_extents_of(creation)) *
         static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(dataset))));
}

}  // namespace

std::optional<Codecs> examine_filters(hid_t creation, EntryInfo& info) {
  Codecs codecs;
  const int count = checked(H5Pget_nfilters(creation));
  for (int i = 0; i < count; ++i) {
    std::array<unsigned, 8> values{};
    std::size_t value_count = values.size();
    std::array<char, 64> stored_name{};
    const H5Z_filter_t filter =
        checked(H5Pget_filter2(creation, i, nullptr, &value_count, values.data(),
                               stored_name.size() - 1, stored_name.data(), nullptr));
    info.filters.push_back(filter_name(filter, stored_name.data()));
    const std::optional<Codec> codec =
        codec_of(filter, {values.data(), std::min(value_count, values.size())});
    if (filter == H5Z_FILTER_DEFLATE) info.gzip = codec.value().level;
    if (filter == zstd_filter) info.zstd = zstd_level(codec.value());
    if (filter == H5Z_FILTER_FLETCHER32) info.checksum = true;
    const std::string lack = codec ? why_undecodable({&*codec, 1}) : "";
    if (codec && lack.empty()) {
      codecs.push_back(*codec);
    } else if (H5Zfilter_avail(filter) <= 0) {
      info.unreadable =
          codec ? "it " + lack
                : fmt::format(
                      "it needs the filter {} (number {}), which this HDF5 lacks; put that "
                      "plugin's folder in HDF5_PLUGIN_PATH, or store the dataset with gzip",
                      info.filters.back(), filter);
    }
  }
  return std::ssize(codecs) == count ? std::optional(codecs) : std::nullopt;
}

void set_filters(hid_t creation, const Codecs& codecs) {
  for (const Codec& codec : codecs) {
    const auto level = static_cast<unsigned>(codec.level);
    if (codec.kind == CodecKind::shuffle) checked(H5Pset_shuffle(creation));
    if (codec.kind == CodecKind::zlib) checked(H5Pset_deflate(creation, level));
    if (codec.kind == CodecKind::fletcher32) checked(H5Pset_fletcher32(creation));
    if (codec.kind != CodecKind::zstd) continue;
    lend_filter<zstd_filter>("zstd");
    checked(H5Pset_filter(creation, zstd_filter, H5Z_FLAG_OPTIONAL, 1, &level));
  }
}

// A string of variable length takes 16 bytes in a chunk, and 8 in memory.
std::int64_t most_chunk_bytes(hid_t dataset) {
  const bool is_table = H5Tget_class(Id(H5Dget_type(dataset))) == H5T_COMPOUND;
  return chunk_bytes_in_memory(dataset) * (is_table ? 2 : 1);
}

bool has_unfiltered_edges(hid_t creation) {
  unsigned options = 0;
  checked(H5Pget_chunk_opts(creation, &options));
  return options != 0;
}

LentFilters::LentFilters(hid_t dataset, std::int64_t most_source_bytes) {
  EntryInfo info;
  const std::optional<Codecs> codecs = examine_filters(Id(H5Dget_create_plist(dataset)), info);
  const auto is_built_into_hdf5 = [](const Codec& codec) { return codec.kind <= CodecKind::zlib; };
  if (most_source_bytes == 0 && codecs && std::ranges::all_of(*codecs, is_built_into_hdf5)) return;
  lend_filters();
  most_lent_bytes = std::max(most_chunk_bytes(dataset), most_source_bytes);
  // Beneath one of HDF5's own compressors or packers, any length may be right.
  if (codecs && info.gzip == 0) least_lent_bytes = chunk_bytes_in_memory(dataset);
}

LentFilters::~LentFilters() { least_lent_bytes = most_lent_bytes = 0; }

}  // namespace shardwise::io
