#include "frame/picture_file.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <shardwise/error.hpp>

#include <filesystem>
#include <fstream>
#include <random>

#include "frame/signals.hpp"
#include "language/source.hpp"

namespace shardwise::command {

void write_picture(const Communicator& comm, const std::string& path, const std::string& bytes,
                   bool keep) {
  namespace fs = std::filesystem;
  comm.collectively([&] {
    if (comm.rank() != 0) return;
    std::error_code error;
    const fs::path target = fs::weakly_canonical(path, error);
    const fs::file_status old = fs::status(target, error);
    // A rename would take the place of a device, and get round the file's own permissions.
    const bool is_replaceable =
        target.has_filename() &&
        (!fs::exists(old) || (fs::is_regular_file(old) && access(target.c_str(), W_OK) == 0));
    if (is_replaceable) {
      const fs::path partial =
          target.parent_path() / fmt::format(".plot.shardwise-{:08x}", std::random_device()());
      const Temporary removal(partial);
      std::ofstream out(partial, std::ios::binary);
      if (fs::exists(old)) fs::permissions(partial, old.permissions(), error);
      out << bytes;
      out.close();
      error.clear();
      if (out.good() && keep) fs::rename(partial, target, error);
      if (out.good() && !error) return;
    }
    throw FileError(
        fmt::format("cannot write {}; is it a file of yours, in a folder that exists and has room?",
                    in_quotes(path)));
  });
}

}  // namespace shardwise::command
