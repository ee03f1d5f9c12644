#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <shardwise/shardwise.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "files/names.hpp"
#include "files/streaming.hpp"
#include "frame/display.hpp"
#include "frame/dtype_kind.hpp"
#include "frame/picture_file.hpp"
#include "frame/ranks.hpp"
#include "frame/text.hpp"
#include "language/source.hpp"
#include "plot/png.hpp"
#include "plot/terminal.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

bool terminal_has_colours() {
  const char* kind = std::getenv("TERM");
  const char* refusal = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb") &&
         (refusal == nullptr || *refusal == '\0');
}

/// Collective. The columns of rank 0's terminal that the labels leave.
int terminal_width(const Communicator& comm) {
  constexpr std::int64_t labels = 16;
  winsize size{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 2 * labels;
  const std::int64_t own = comm.rank() != 0 ? 0 : (is_known ? size.ws_col : 80) - labels;
  return static_cast<int>(over_ranks(comm, own, Op::max));
}

class PlotCommand final : public FileCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("ARRAY", &name_, "FILE:/path or FILE.npy, with an optional [selection]",
                         Arguments::Need::required);
    arguments.option("-o,--output", "FILE.png", &output_,
                     "Draw into this file, not in the terminal");
    arguments.flag("--force", force_, "Replace that file");
    arguments.option("--width", "N", &width_,
                     "The most columns or pixels (default: the terminal's, or 1024)");
    options_.declare(arguments);
    options_.declare_block(arguments);
    options_.declare_join_axis(arguments);
    arguments.examples(
        "  shardwise plot 'run.h5:/u[-1, :, :, 64]'\n"
        "  mpirun -np 8 shardwise plot 'sst_*.nc:/sst[:, 360, 720]' -o series.png");
  }

  Status run(const Session& session) override {
    const Communicator& comm = session.comm();
    check_options(session);
    const Input input(comm, name_, options_);
    input.require_sensible_size();
    const int width = width_.value_or(output_ ? 1024 : terminal_width(comm));
    std::optional<Progress> progress(comm);
    const Array x = values_to_draw(input);
    const int height = std::max((x.ndim() == 1 ? width / 4 : width * 3 / 8) * 2, 4);
    const Overview seen = overview_of(x, height, width);
    progress.reset();

    const bool has_values = !std::isnan(seen.low);
    std::string text = fmt::format(
        "{}  {} {}{}: {}", printable(input.text()), dtype_name(input.dtype()),
        shape_text(input.extents()),
        kind_of(input.dtype()) == DTypeKind::complex ? ", magnitudes" : "",
        has_values
            ? fmt::format("from {} to {}", label_of(seen, seen.low), label_of(seen, seen.high))
            : "no finite value");
    text += seen.missing > 0 ? fmt::format(", {} missing\n", seen.missing) : "\n";
    if (output_) {
      write_picture(comm, *output_, comm.rank() == 0 ? png_picture(seen, width, height) : "", true);
      text += fmt::format("wrote {}\n", printable(*output_));
    } else {
      text += terminal_picture(seen, height, terminal_has_colours());
    }
    session.report(Json::object({{"array", input.text()},
                                 {"shape", input.extents()},
                                 {"cell", seen.cell},
                                 {"min", has_values ? Json(seen.low) : Json()},
                                 {"max", has_values ? Json(seen.high) : Json()},
                                 {"missing", seen.missing},
                                 {"output", output_}}),
                   text);
    return Status::done;
  }

  void check_options(const Session& session) const {
    if (width_ && (*width_ < 8 || *width_ > 4096))
      throw ArgumentError(fmt::format("plot: --width takes 8 to 4096, not {}", *width_));
    if (!output_) return;
    const std::filesystem::path suffix = std::filesystem::path(*output_).extension();
    if (suffix != ".png" && suffix != ".PNG") {
      throw ArgumentError(fmt::format("plot: it draws PNG, so end the name in .png, unlike {}",
                                      in_quotes(*output_)));
    }
    if (!force_ && file_exists(session.comm(), *output_))
      throw FileError(fmt::format("{} exists; give --force to replace it", in_quotes(*output_)));
    session.begin_changes();
    write_picture(session.comm(), *output_, "", false);
  }

  static Array values_to_draw(const Input& input) {
    Extents axes = input.extents();
    std::erase(axes, 1);
    if (input.size() == 0)
      throw ArgumentError(fmt::format("plot: {} has no values", in_quotes(input.text())));
    if (axes.size() > 2) {
      throw ArgumentError(
          fmt::format("plot: {} has shape {}, but a picture shows one axis or two; pick an entry "
                      "of the others, "
                      "as in '[0, :, :]'",
                      in_quotes(input.text()), shape_text(input.extents())));
    }
    const Array x = reshape(input.stream(), axes.empty() ? Extents{1} : axes);
    return kind_of(x.dtype()) == DTypeKind::complex ? abs(x) : x;
  }

  std::string name_;
  std::optional<std::string> output_;
  bool force_ = false;
  std::optional<int> width_;
  InputOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_plot() { return std::make_unique<PlotCommand>(); }

}  // namespace shardwise::command
