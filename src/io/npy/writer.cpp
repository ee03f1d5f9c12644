#include <fmt/format.h>

#include "io/format/file_writer.hpp"
#include "io/format/format.hpp"
#include "io/npy/header.hpp"

namespace shardwise::io {
namespace {

class NpyWriter final : public FileWriter {
 public:
  using FileWriter::FileWriter;

  // The one array is always written anew, so the old file is never copied.
  void begin(Transaction::Start start) override {
    has_array_ = start != Transaction::Start::empty && access_.place.holds_bytes();
    begin_transaction(Transaction::Start::empty, [](const Descriptor& /*old*/) {});
  }

  void begin_edit() override { transaction_->require_lock(); }
  void drop_plan() noexcept override { header_.clear(); }

  void create_array(Target& target, bool overwrite) override {
    if (has_array_ && !overwrite) {
      throw FileError(fmt::format("'{}' exists already; choose another path, or ask to overwrite",
                                  access_.place.label));
    }
    header_ = format_npy_header(target.dtype, target.shape);
    target.offset = std::ssize(header_);
    values_ = {target.offset, target.bytes()};
  }

  void apply_plan() override {
    if (header_.empty()) return;
    const Descriptor& file = transaction_->file();
    file.reserve(values_);
    file.resize(values_.end());
    file.write({0, values_.offset}, std::exchange(header_, {}).data());
    has_array_ = true;
  }

  void store(Steps& steps, const Target& target, const Pieces& pieces) override {
    store_contiguous(steps, target, pieces, outlet(steps));
  }

  std::unique_ptr<Sink> sink(Steps& steps, const Target& target) override {
    return contiguous_sink(target, outlet(steps).output);
  }

 private:
  bool has_array_ = false;
  std::string header_;  // Until it is written.
  Extent values_;
};

}  // namespace

std::unique_ptr<Writer> write_npy(Access& access) { return std::make_unique<NpyWriter>(access); }

}  // namespace shardwise::io
