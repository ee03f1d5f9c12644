// File's life cycle, and what it tells and changes of a file's names and attributes.
#include <fmt/format.h>

#include "core/text.hpp"
#include "graph/capture.hpp"
#include "io/conventions/attribute_copy.hpp"
#include "io/open_file.hpp"

namespace shardwise {
namespace {

/// Collective. What `question` says of `name`. Only rank 0 reads the file for it.
template <class Question>
auto look_up(io::OpenFile& file, const char* operation, std::string_view name, Question question) {
  io::Steps steps = file.steps(operation);
  const std::string full = file.agree_on_name(steps, name);
  io::Reader& reader = *file.view(steps).reader;
  decltype(question(reader, full)) answer{};
  file.read_for_all(
      steps, [&] { answer = question(reader, full); }, [] {});
  file.finish_reading(steps);
  return answer;
}

std::string checked_key(std::string_view key) {
  constexpr std::size_t longest = 65534;
  if (key.empty() || key.size() > longest || key.find('\0') != std::string_view::npos) {
    throw ArgumentError(fmt::format("the key {} must have 1 to {} bytes, none of them NUL",
                                    core::quote(key.substr(0, 40)), longest));
  }
  return std::string(key);
}

void require_same_everywhere(io::Steps& steps, std::string_view key,
                             const io::AttributeValue& own) {
  const std::string text = fmt::format("{} {} {}", own.dtype ? dtype_name(*own.dtype) : "text",
                                       core::to_text(own.shape), own.bytes);
  const bool is_same = steps.group().broadcast(text, 0) == text;
  steps.together([&] {
    if (is_same) return;
    throw ArgumentError(fmt::format(
        "rank {} gives {} another value than rank 0, and a file holds one; bcast it, or use "
        "write_per_rank()",
        steps.rank(), core::quote(key)));
  });
}

}  // namespace

File::File(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
File::File(File&&) noexcept = default;
File& File::operator=(File&&) & noexcept = default;
File::~File() = default;

Communicator File::communicator() const { return impl().communicator(); }

File::Impl& File::impl() const {
  if (!impl_) throw ArgumentError("File: it has been discarded or moved from; open the file again");
  if (graph::Capture::current() != nullptr) {
    throw ArgumentError(
        "File: it cannot be used while jit traces a function, since later calls would not use it "
        "again; read and write outside the function");
  }
  return *impl_;
}

File File::open(const Communicator& comm, const std::filesystem::path& path,
                const TransferOptions& options) {
  return File(std::make_unique<Impl>("File::open", comm, path, std::nullopt, options));
}

File File::create(const Communicator& comm, const std::filesystem::path& path,
                  const TransferOptions& options) {
  return File(
      std::make_unique<Impl>("File::create", comm, path, io::Transaction::Start::empty, options));
}

File detail::create_from(const Communicator& comm, const std::filesystem::path& path,
                         const std::filesystem::path& seed) {
  return File(std::make_unique<File::Impl>("File::create", comm, path,
                                           io::Transaction::Start::empty, TransferOptions(), seed));
}

File File::update(const Communicator& comm, const std::filesystem::path& path,
                  const UpdateOptions& options) {
  const auto start =
      options.in_place ? io::Transaction::Start::in_place : io::Transaction::Start::copy;
  return File(std::make_unique<Impl>("File::update", comm, path, start, options.transfer));
}

void File::commit() & {
  io::Steps steps = impl().steps("File::commit");
  impl_->commit(steps);
}

void File::discard() & noexcept {
  if (impl_) impl_->drop();
  impl_.reset();
}

void File::abandon_all() noexcept { io::remove_leftovers(); }

FileFormat File::format() const { return impl().format().id; }

bool File::contains(std::string_view name) const {
  if (!impl().format().has_names && name.find_first_not_of('/') != std::string_view::npos) {
    impl_->steps("File::contains").agree();
    return false;
  }
  return look_up(impl(), "File::contains", name,
                 [](io::Reader& reader, const std::string& full) { return reader.contains(full); });
}

std::vector<std::string> File::list(std::string_view group) const {
  return look_up(impl(), "File::list", group,
                 [](io::Reader& reader, const std::string& full) { return reader.members(full); });
}

EntryInfo File::info(std::string_view name, const InfoOptions& options) const {
  return look_up(impl(), "File::info", name, [&](io::Reader& reader, const std::string& full) {
    return reader.describe(full, options);
  });
}

std::vector<EntryInfo> File::walk(std::string_view name, const InfoOptions& options) const {
  return look_up(impl(), "File::walk", name, [&](io::Reader& reader, const std::string& full) {
    return reader.walk(full, options);
  });
}

Attribute File::attribute(std::string_view name, std::string_view key) const {
  return look_up(impl(), "File::attribute", name, [&](io::Reader& reader, const std::string& full) {
    return io::from_stored(reader.attribute(full, checked_key(key)));
  });
}

std::map<std::string, std::int64_t> File::dimensions(std::string_view group) const {
  return look_up(
      impl(), "File::dimensions", group,
      [](io::Reader& reader, const std::string& full) { return reader.dimensions(full); });
}

void File::create_group(std::string_view name) & {
  io::Steps steps = impl().steps("File::create_group");
  const std::string full = impl_->agree_on_name(steps, name, "groups");
  impl_->edit(
      steps, [] {}, [&] { impl_->writer().create_group(full); }, [] {});
}

void File::remove(std::string_view name) & {
  io::Steps steps = impl().steps("File::remove");
  const std::string full = impl_->agree_on_name(steps, name, "names to remove");
  impl_->settle(steps);
  const auto check = [&] {
    if (full == "/") throw ArgumentError("the root group cannot be removed; create the file anew");
  };
  impl_->edit(
      steps, check, [&] { impl_->writer().remove(full); }, [&] { impl_->forget_declared(full); });
}

void File::set_attribute(std::string_view name, std::string_view key, const Attribute& value) & {
  io::Steps steps = impl().steps("File::set_attribute");
  const std::string full = impl_->agree_on_name(steps, name, "attributes");
  io::AttributeValue stored;
  steps.together([&] {
    steps.call().with("key", std::string_view(checked_key(key)));
    stored = io::to_stored(steps.operation(), value);
  });
  require_same_everywhere(steps, key, stored);
  if (key == "_FillValue") impl_->settle(steps, full);  // HDF5 then copies the array.
  impl_->edit(
      steps, [] {}, [&] { impl_->writer().set_attribute(full, std::string(key), stored); }, [] {});
}

std::vector<std::string> File::copy_attributes(std::string_view name, const File& source,
                                               std::string_view source_name,
                                               const std::vector<std::string>& except,
                                               const CopyAttributesOptions& options) & {
  io::Steps steps = impl().steps("File::copy_attributes");
  const std::string full = impl_->agree_on_name(steps, name, "attributes");
  impl_->settle(steps, full);
  io::Steps source_steps = source.impl().steps(steps.operation());
  const std::string source_full = source.impl_->agree_on_name(source_steps, source_name);
  if (!source.impl_->format().has_names) return {};
  io::Reader* other = &source == this ? nullptr : source.impl_->view(source_steps).reader.get();

  io::Words left_out;
  const auto plan = [&] {
    io::Writer& writer = impl_->writer();
    for (const std::string& key :
         io::copy_attributes(writer, full, other != nullptr ? *other : writer.contents(),
                             source_full, except, options.packed)) {
      left_out.put_text(key);
    }
  };
  impl_->edit(
      steps, [] {}, plan, [] {});
  std::vector<std::string> keys;
  for (left_out = io::Words(steps.group().broadcast(left_out.text(), 0)); !left_out.at_end();) {
    keys.push_back(left_out.take_text());
  }
  return keys;
}

void save(const Communicator& comm, const std::filesystem::path& path, std::string_view name,
          const Array& x, const WriteOptions& options) {
  File file(std::make_unique<File::Impl>("save", comm, path, io::Transaction::Start::copy,
                                         TransferOptions{}));
  file.impl_->name_operations("save");
  try {
    file.write(name, x, options);
  } catch (const Error&) {
    io::Steps steps = file.impl_->steps("save");
    file.impl_->give_up(steps);
    throw;
  }
  file.commit();
}

Array load(const Communicator& comm, const std::filesystem::path& path, std::string_view name,
           const ReadOptions& options) {
  const File file(
      std::make_unique<File::Impl>("load", comm, path, std::nullopt, TransferOptions{}));
  file.impl_->name_operations("load");
  return file.read(name, options);
}

}  // namespace shardwise
