#include "files/copying.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

class Copy final : public FileCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional("SRC", &source_, "FILE:/path or FILE.npy, with an optional [selection]",
                         Arguments::Need::required);
    arguments.positional("DST", &destination_, "FILE:/path, FILE.npy, or FILE to keep the path",
                         Arguments::Need::required);
    options_.declare(arguments);
    options_.input.declare_join_axis(arguments);
    arguments.examples(
        "  shardwise copy 'vis.h5:/v[:, 300:1100]' band.h5 --gzip 4 --dtype complex64");
  }

  Status run(const Session& session) override {
    const Input source(session.comm(), source_, options_.input);
    FilesRead files;
    files.add(source);
    source.require_sensible_size();
    const Written written =
        write_copy(session, destination_, options_, find_coordinates(source), files);
    session.report(Json::object({{"source", source.text()}, {"output", written.json}}),
                   "wrote " + written.text + '\n');
    return Status::done;
  }

  std::string source_;
  std::string destination_;
  CopyOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_copy() { return std::make_unique<Copy>(); }

}  // namespace shardwise::command
