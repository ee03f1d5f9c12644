// Layout 1: an entry is the file kernels-1/HASH.kernel. It holds the key, the image, the PTX and
// the log, each after its length, and ends with a checksum of all that. Numbers take 8 bytes.
#include "backend/cuda/disk_cache.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "core/settings.hpp"

namespace shardwise::backend::cuda {
namespace {

constexpr std::string_view layout_folder = "kernels-1";
constexpr std::string_view entry_extension = ".kernel";
constexpr std::uintmax_t cache_limit = std::uintmax_t{512} << 20;

// FNV-1a. An entry holds its whole key, so a collision is only a miss.
std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

void append_number(std::string& entry, std::uint64_t number) {
  entry.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_field(std::string& entry, std::string_view field) {
  append_number(entry, field.size());
  entry += field;
}

bool take_field(std::string_view& rest, std::string& field) {
  std::uint64_t size = 0;
  if (rest.size() < sizeof size) return false;
  std::memcpy(&size, rest.data(), sizeof size);
  rest.remove_prefix(sizeof size);
  if (rest.size() < size) return false;
  field = rest.substr(0, size);
  rest.remove_prefix(size);
  return true;
}

bool write_whole(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

std::filesystem::path folder_named_by(const char* variable) {
  return core::environment(variable).value_or("");
}

}  // namespace

DiskCache DiskCache::from_environment() {
  if (const auto own = folder_named_by("SHARDWISE_CACHE_DIR"); !own.empty()) {
    return DiskCache(own / layout_folder);
  }
  if (const auto caches = folder_named_by("XDG_CACHE_HOME"); !caches.empty()) {
    return DiskCache(caches / "shardwise" / layout_folder);
  }
  const auto home = folder_named_by("HOME");
  return DiskCache(home.empty() ? home : home / ".cache/shardwise" / layout_folder);
}

std::filesystem::path DiskCache::entry_path(const std::string& key) const {
  return folder_ / fmt::format("{:016x}{}", checksum(key), entry_extension);
}

std::optional<Binary> DiskCache::load(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  // The size is the open file's: by now another rank may have put a new one under the name.
  std::ifstream file(entry_path(key), std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  std::uint64_t expected = 0;
  if (std::cmp_less(size, sizeof expected) || std::cmp_greater(size, cache_limit))
    return std::nullopt;
  std::string entry(size, '\0');
  if (!file.seekg(0).read(entry.data(), size)) return std::nullopt;

  std::string_view rest(entry.data(), entry.size() - sizeof expected);
  std::memcpy(&expected, entry.data() + rest.size(), sizeof expected);
  std::string stored_key;
  Binary binary;
  if (checksum(rest) == expected && take_field(rest, stored_key) && stored_key == key &&
      take_field(rest, binary.image) && take_field(rest, binary.ptx) &&
      take_field(rest, binary.log)) {
    return binary;
  }
  return std::nullopt;
}

void DiskCache::store(const std::string& key, const Binary& binary) const {
  if (folder_.empty()) return;
  std::string entry;
  for (const std::string* field : {&key, &binary.image, &binary.ptx, &binary.log}) {
    append_field(entry, *field);
  }
  append_number(entry, checksum(entry));

  std::error_code failure;
  std::filesystem::create_directories(folder_, failure);
  // The extension lets `prune` clear away what a killed rank left.
  std::string draft = folder_ / fmt::format("draft-XXXXXX{}", entry_extension);
  const int file = mkstemps(draft.data(), static_cast<int>(entry_extension.size()));
  if (file < 0) return;
  const bool written = write_whole(file, entry);
  const bool closed = close(file) == 0;
  if (!written || !closed || std::rename(draft.c_str(), entry_path(key).c_str()) != 0) {
    unlink(draft.c_str());
  }
}

void DiskCache::prune(std::uintmax_t bytes) const {
  namespace fs = std::filesystem;
  struct Entry {
    fs::file_time_type written;
    std::uintmax_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code failure;
  for (fs::directory_iterator file(folder_, failure); !failure && file != fs::directory_iterator();
       file.increment(failure)) {
    if (file->path().extension() != entry_extension) continue;
    std::error_code gone;
    Entry entry{file->last_write_time(gone), file->file_size(gone), file->path()};
    if (!gone) entries.push_back(std::move(entry));
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.written > b.written; });
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.size;
    if (total > bytes) fs::remove(entry.path, failure);
  }
}

Binary compile_cached(const Source& source, int capability, KeepPtx keep_ptx) {
  const NvrtcFacts& facts = nvrtc_facts();
  std::string key = fmt::format("{} {} {} {}", facts.version.value_or(0), facts.path, capability,
                                keep_ptx == KeepPtx::yes);
  append_field(key, source.file_name);
  append_field(key, source.text);
  for (const std::string& option : source.options) append_field(key, option);

  const DiskCache cache = DiskCache::from_environment();
  if (std::optional<Binary> found = cache.load(key)) return std::move(*found);
  Binary binary = compile(source, capability, keep_ptx);
  static std::once_flag pruned;
  std::call_once(pruned, [&] { cache.prune(cache_limit); });
  cache.store(key, binary);
  return binary;
}

}  // namespace shardwise::backend::cuda
