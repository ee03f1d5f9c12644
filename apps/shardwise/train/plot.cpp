#include "train/plot.hpp"

#include <fmt/format.h>
#include <shardwise/error.hpp>

#include <filesystem>
#include <fstream>
#include <utility>

#include "frame/picture_file.hpp"
#include "frame/ranks.hpp"
#include "language/source.hpp"
#include "train/curve.hpp"

namespace shardwise::command::train {

namespace fs = std::filesystem;

Plot::Plot(const Session& session, std::string path, const Input& x, const Input& y)
    : session_(session), path_(std::move(path)), title_(y.text() + " from " + x.text()) {
  const auto place = [&](const Input& input) {
    const ArrayName name = find_array_name(session.comm(), input.text());
    std::error_code ignored;
    const fs::path file =
        fs::proximate(input.file_name(), fs::absolute(path_, ignored).parent_path(), ignored);
    return file.string() + ':' + input.stored().name + name.selection;
  };
  data_ = place(y);
  data_ += " from " + place(x);
}

void Plot::check() const {
  const fs::path suffix = fs::path(path_).extension();
  if (!suffix.empty() && suffix != ".svg" && suffix != ".SVG") {
    throw ArgumentError(
        fmt::format("--plot draws SVG, so end the name in .svg, unlike {}", in_quotes(path_)));
  }
  write_picture(session_.comm(), path_, "", false);
}

bool Plot::is_drawn() const {
  constexpr std::size_t longest_curve = 1 << 20;
  bool is_ours = true;
  if (session_.comm().rank() == 0) {
    std::string found(longest_curve, '\0');
    found.resize(
        std::ifstream(path_, std::ios::binary).read(found.data(), std::ssize(found)).gcount());
    is_ours = found.starts_with(loss_curve_start(title_)) || found.ends_with(loss_curve_end(data_));
  }
  return on_all_ranks(session_.comm(), is_ours);
}

bool Plot::draw(const Checkpoint& run) const try {
  const char* loss = run.settings.classes ? "cross-entropy" : "mean squared error";
  write_picture(session_.comm(), path_, loss_curve(run.history, title_, data_, loss), true);
  return true;
} catch (const FileError& error) {
  session_.note(fmt::format("warning: {}", error.what()));
  return false;
}

}  // namespace shardwise::command::train
