// Plays calls on files that the Python tests have written down, so that one launch serves many.
//
// Usage: io_player FOLDER
// FOLDER holds jobs.json, a list of lists of calls, and values.bin, the arrays that they name. A
// job ends at its first error. Each rank writes results.RANK.json and results.RANK.bin.
// With IO_PLAYER_DEFERS set, all writes are in the background, and reads of files that are open for
// reading only are streamed.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include <shardwise/shardwise.hpp>

#include "array/handle.hpp"
#include "io/player/faults.hpp"

namespace {

namespace sw = shardwise;
using Json = nlohmann::json;
using Numbers = std::vector<std::int64_t>;

bool defers() { return std::getenv("IO_PLAYER_DEFERS") != nullptr; }

Numbers numbers_of(const sw::Shape& shape) { return {shape.begin(), shape.end()}; }

template <class T, class From = T>
std::optional<T> optional_field(const Json& object, const char* key) {
  if (!object.contains(key) || object[key].is_null()) return std::nullopt;
  return T(object[key].get<From>());
}

sw::Selection selection_of(const Json& selectors) {
  std::vector<sw::Selector> selection;
  for (const Json& selector : selectors) {
    if (selector.is_number()) {
      selection.emplace_back(selector.get<std::int64_t>());
    } else {
      selection.emplace_back(sw::Range(optional_field<sw::Index, std::int64_t>(selector, "start"),
                                       optional_field<sw::Index, std::int64_t>(selector, "stop"),
                                       selector["step"].get<std::int64_t>()));
    }
  }
  return selection;
}

sw::ReadOptions read_options(const Json& call) {
  sw::ReadOptions options{.axis = optional_field<int>(call, "axis")};
  if (call.contains("dtype")) options.dtype = sw::parse_dtype(call["dtype"].get<std::string>());
  if (call.contains("counts")) options.partition = sw::Partition::from_counts(call["counts"]);
  if (call.contains("selection")) options.selection = selection_of(call["selection"]);
  options.allow_external = call.value("allow_external", false);
  options.unpack = optional_field<bool>(call, "unpack");
  options.join_axis = optional_field<int>(call, "join_axis");
  return options;
}

sw::WriteOptions write_options(const Json& call) {
  return {call.value("gzip", 0),
          optional_field<sw::Shape, Numbers>(call, "chunks"),
          call.value("overwrite", false),
          call.value("checksum", false),
          {},
          call.value("dimensions", std::vector<std::string>()),
          call.value("zstd", 0),
          optional_field<sw::Shape, Numbers>(call, "shards")};
}

sw::TransferOptions transfer_options(const Json& call) {
  return {call.value("collective", false), call.value("hints", sw::TransferOptions().hints),
          optional_field<std::size_t>(call, "slab_bytes"), call.value("background", defers())};
}

Json to_json(const sw::EntryInfo& info) {
  Json attributes = Json::object();
  for (const sw::AttributeInfo& one : info.attributes) attributes[one.key] = one.unreadable;
  return {{"name", info.name},
          {"kind", std::array{"group", "dataset", "other"}[static_cast<int>(info.kind)]},
          {"link_target", info.link_target},
          {"unreadable", info.unreadable},
          {"attributes", attributes},
          {"shape", numbers_of(info.shape)},
          {"dtype", info.dtype ? Json(sw::dtype_name(*info.dtype)) : Json()},
          {"stored_type", info.stored_type},
          {"chunks", info.chunks ? Json(numbers_of(*info.chunks)) : Json()},
          {"filters", info.filters},
          {"gzip", info.gzip},
          {"zstd", info.zstd},
          {"dimensions", info.dimensions},
          {"fields", info.fields},
          {"unlimited_axes", info.unlimited_axes},
          {"external_files", info.external_files},
          {"stored_bytes", info.stored_bytes}};
}

/// MPI holds more of them on some ranks than on others.
rlim_t count_open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// Makes root obey the permissions of its own files.
void give_up_privileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  syscall(SYS_capget, &header, sets.data());
  sets[0].effective &= ~(1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH);
  syscall(SYS_capset, &header, sets.data());
}

void set_limit(decltype(RLIMIT_FSIZE) resource, std::optional<rlim_t> most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = most.value_or(limit.rlim_max);
  setrlimit(resource, &limit);
}

const std::map<std::string, faults::FileSystem> file_systems = {
    {"real", faults::FileSystem::real},
    {"plain", faults::FileSystem::plain},
    {"gpfs", faults::FileSystem::gpfs},
    {"unknown", faults::FileSystem::unknown},
    {"lustre", faults::FileSystem::lustre}};

class Player {
 public:
  Player(const sw::Communicator& comm, const std::filesystem::path& folder)
      : comm_(comm),
        alone_(comm.split(comm.rank(), 0)),
        values_in_(folder / "values.bin", std::ios::binary) {}

  Json play_job(const Json& job) {
    Json results = Json::array();
    Json error;
    try {
      for (const Json& call : job) {
        results.push_back(play(call.contains("by_rank") ? call["by_rank"][comm_.rank()] : call));
      }
    } catch (const sw::FileError& thrown) {
      error = std::string("FileError: ") + thrown.what();
    } catch (const sw::ArgumentError& thrown) {
      error = std::string("ArgumentError: ") + thrown.what();
    }
    if (file_) file_->discard();
    file_.reset();
    Json calls = Json::array();
    for (const faults::Call& call : faults::stop_watching()) {
      calls.push_back({call.kind, call.path, call.offset, call.bytes, call.head});
    }
    set_limit(RLIMIT_FSIZE, {});
    set_limit(RLIMIT_NOFILE, {});
    faults::pretend(faults::FileSystem::real);
    return {{"results", results}, {"error", error}, {"calls", calls}};
  }

  const std::string& values_out() const { return values_out_; }

 private:
  sw::Array array_of(const Json& given) {
    const sw::DType dtype = sw::parse_dtype(given["dtype"].get<std::string>());
    const auto node = sw::graph::allocate(sw::Device::cpu(), dtype,
                                          sw::core::to_dims(given["shape"].get<Numbers>()));
    values_in_.seekg(given["at"].get<std::int64_t>());
    values_in_.read(reinterpret_cast<char*>(node->data),
                    static_cast<std::streamsize>(node->bytes()));
    sw::Array whole = sw::arrays::make_array(node).to(sw::default_device());
    if (!given.contains("axis")) return whole;
    return comm_.scatter(
        whole, {.axis = given["axis"], .partition = sw::Partition::from_counts(given["counts"])});
  }

  Json keep(const sw::Array& x) {
    const sw::graph::NodePtr& node = sw::arrays::handle_of("io_player", x).node;
    const std::size_t at = values_out_.size();
    values_out_.resize(at + node->bytes());
    sw::graph::read(node, &values_out_[at]);
    return {{"at", at},
            {"dtype", sw::dtype_name(x.dtype())},
            {"shape", numbers_of(x.local_shape())},
            {"axis", x.split_axis() ? Json(*x.split_axis()) : Json()}};
  }

  // One rank alone needs nothing of MPI, so a child can be killed in its place at no cost.
  Json play_in_child(const Json& job) {
    const pid_t child = fork();
    if (child == 0) _exit(play_job(job)["error"].is_null() ? 0 : 1);
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  }

  // As another job on that rank's node would, while this one's file stays as it is.
  Json play_alone(int rank, const Json& job) {
    Json outcome;
    comm_.barrier();
    if (comm_.rank() == rank) {
      const sw::Communicator all = std::exchange(comm_, alone_);
      std::optional<sw::File> file = std::exchange(file_, std::nullopt);
      const bool was_writing = is_writing_;
      outcome = play_job(job);
      is_writing_ = was_writing;
      comm_ = all;
      file_ = std::move(file);
    }
    comm_.barrier();
    return outcome;
  }

  Json play(const Json& call) {
    const std::string what = call["call"];
    const std::string path = call.value("path", "");
    if (what == "open" || what == "create" || what == "update") is_writing_ = what != "open";
    if (what == "in_child") return play_in_child(call["job"]);
    if (what == "alone") return play_alone(call["rank"], call["job"]);
    if (what == "watch") {
      const std::string fault = call.value("fault", "");
      faults::watch(path,
                    fault == "kill"    ? faults::Fault::kill
                    : fault == "tear"  ? faults::Fault::tear
                    : fault == "fail"  ? faults::Fault::fail
                    : fault == "stuck" ? faults::Fault::stuck
                                       : faults::Fault::none,
                    call.value("at", 0));
    } else if (what == "limit_file_size") {
      set_limit(RLIMIT_FSIZE, optional_field<rlim_t>(call, "bytes"));
    } else if (what == "limit_open_files") {
      set_limit(RLIMIT_NOFILE, count_open_files() + call["spare"].get<rlim_t>());
    } else if (what == "give_up_privileges") {
      give_up_privileges();
    } else if (what == "pretend") {
      faults::pretend(file_systems.at(call["file_system"]));
    } else if (what == "run") {
      return std::system(call["command"].get<std::string>().c_str());  // NOLINT(cert-env33-c)
    } else if (what == "open") {
      file_ = sw::File::open(comm_, path, transfer_options(call));
    } else if (what == "create") {
      file_ = sw::File::create(comm_, path, transfer_options(call));
    } else if (what == "update") {
      file_ =
          sw::File::update(comm_, path, {call.value("in_place", false), transfer_options(call)});
    } else {
      return play_on(file_.value(), what, call);
    }
    return {};
  }

  Json play_on(sw::File& file, const std::string& what, const Json& call) {
    const std::string name = call.value("name", "");
    const std::string key = call.value("key", "");
    sw::Array x = call.contains("x") ? array_of(call["x"]) : sw::Array();
    const sw::Block block{call.value("shape", Numbers()), call.value("offset", Numbers())};
    const sw::WriteOptions options = write_options(call);

    if (what == "read") {
      sw::ReadOptions how = read_options(call);
      how.streamed = defers() && !is_writing_;
      if (how.streamed) how.tile = 1000;
      return keep(file.read(name, how).copy());
    }
    if (what == "read_leaf") return keep(sw::read_tree(file, name)[key]);
    if (what == "read_per_rank") {
      return keep(file.read_per_rank(name, call["rank"], read_options(call)));
    }
    if (what == "read_block") {
      file.read_block(name, x, block,
                      {read_options(call).allow_external, read_options(call).unpack});
      return keep(x);
    }
    if (what == "attribute") {
      const sw::Attribute value = file.attribute(name, key);
      return value.index() == 0 ? Json(std::get<0>(value)) : keep(std::get<1>(value));
    }
    if (what == "copy_attributes") {
      return file.copy_attributes(name, sw::File::open(comm_, call["path"].get<std::string>()),
                                  call.value("source", name), call["leave"],
                                  {optional_field<bool>(call, "packed")});
    }
    if (what == "dimensions") return file.dimensions(name);
    if (what == "walk") {
      Json entries = Json::array();
      for (const sw::EntryInfo& info : file.walk(name, {read_options(call).unpack}))
        entries.push_back(to_json(info));
      return entries;
    }

    if (what == "write") {
      file.write(name, x, options);
    } else if (what == "write_per_rank") {
      file.write_per_rank(name, x, options);
    } else if (what == "write_block") {
      file.write_block(name, x, block, options);
    } else if (what == "append") {
      file.append(name, x,
                  {call.value("axis", 0),
                   options.gzip,
                   options.chunks,
                   options.checksum,
                   {},
                   call.value("packed", false),
                   options.dimensions,
                   options.zstd});
    } else if (what == "truncate") {
      file.truncate(name, call["extent"], {call.value("axis", 0)});
    } else if (what == "declare") {
      file.declare(name, block.global_shape, sw::parse_dtype(call["dtype"].get<std::string>()),
                   options);
    } else if (what == "write_region") {
      file.write_region(name, x, block.offset);
    } else if (what == "remove") {
      file.remove(name);
    } else if (what == "set_attribute") {
      file.set_attribute(name, key,
                         x.has_value() ? sw::Attribute(x) : call["text"].get<std::string>());
    } else if (what == "discard") {
      file.discard();
    } else if (what == "commit") {
      file.commit();
    } else {
      throw std::logic_error("there is no call " + what);
    }
    return {};
  }

  sw::Communicator comm_;
  sw::Communicator alone_;
  std::ifstream values_in_;
  std::string values_out_;
  std::optional<sw::File> file_;
  bool is_writing_ = false;
};

}  // namespace

int main(int argc, char** argv) try {
  const sw::Runtime runtime(argc, argv);
  const std::filesystem::path folder = argv[1];
  Player player(runtime.world(), folder);
  Json results = Json::array();
  for (const Json& job : Json::parse(std::ifstream(folder / "jobs.json"))) {
    results.push_back(player.play_job(job));
  }
  const std::string stem = folder / ("results." + std::to_string(runtime.world().rank()));
  std::ofstream(stem + ".json") << results.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::ofstream(stem + ".bin", std::ios::binary) << player.values_out();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
