#include <fmt/format.h>
#include <shardwise/streaming.hpp>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "files/attributes.hpp"
#include "files/copying.hpp"
#include "files/pieces.hpp"
#include "frame/display.hpp"
#include "frame/dtype_kind.hpp"
#include "frame/ranks.hpp"
#include "frame/text.hpp"
#include "language/source.hpp"
#include "subcommands.hpp"

namespace shardwise::command {
namespace {

// Each run of digits becomes one 0.
std::string without_numbers(const std::string& text) {
  std::string rest;
  for (const char c : text) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !rest.ends_with('0')) rest += is_digit ? '0' : c;
  }
  return rest;
}

// Collective. Whether a coordinate rises from piece to piece, or falls.
bool is_monotonic(const Joined& coordinate) {
  bool rises = true;
  bool falls = true;
  std::optional<double> last;
  coordinate.for_each([&](const Input& piece, const Extents&) {
    // Only its ends count, since the order within it is not merge's doing.
    const std::int64_t stride = std::max<std::int64_t>(piece.size() - 1, 1);
    for (std::int64_t index = 0; index < piece.size(); index += stride) {
      const double value =
          piece.part(0, {.start = index, .count = 1}).read(std::nullopt).item<double>();
      rises &= !last || value > *last;
      falls &= !last || value < *last;
      last = value;
    }
  });
  return rises || falls;
}

// What the pieces make together. They are opened one at a time, since there may be thousands.
class Whole {
 public:
  Whole(const Input& first, int axis, bool casts)
      : first_(first),
        coordinates_(find_coordinates(first)),
        axis_(axis < 0 ? axis + static_cast<int>(first.extents().size()) : axis),
        casts_(casts),
        file_attributes_(file_attributes(first)) {
    if (axis_ < 0 || axis_ >= std::ssize(first.extents())) {
      throw ArgumentError(fmt::format("merge: {} has shape {}, and so no axis {}",
                                      in_quotes(first.text()), shape_text(first.extents()), axis));
    }
  }

  void add(const Input& piece) {
    const Coordinates own = find_coordinates(piece);
    require_fit(coordinates_, own);
    if (piece.dtype() != first_.dtype() && !casts_) {
      refuse_piece(piece, first_,
                   fmt::format("their dtypes are {} and {}; choose one with --dtype",
                               dtype_name(piece.dtype()), dtype_name(first_.dtype())));
    }
    // A first piece without names has no coordinates to hold the others against.
    if (first_.dimensions().empty() && !piece.dimensions().empty()) {
      if (named_) {
        require_fit(*named_, own);
      } else {
        named_ = own;
      }
    }
    if (file_attributes_.empty() || piece.file_name() == first_.file_name()) return;
    const std::map<std::string, std::string> attributes = file_attributes(piece);
    for (const auto& [key, value] : file_attributes_) {
      const auto other = attributes.find(key);
      if (other == attributes.end() || other->second != value) disputed_in_files_.insert(key);
    }
  }

  int axis() const { return axis_; }
  const Coordinates& coordinates() const { return coordinates_; }
  /// Collective. The joined axis's coordinate, if its values repeat or turn back; or an empty name.
  std::string disordered_coordinate() const {
    const std::vector<std::string>& names = coordinates_.variables[0].dimensions;
    if (names.empty() || names[axis_].empty()) return {};
    const std::optional<std::size_t> index = coordinates_.coordinate_of(names[axis_]);
    if (!index) return {};
    const Joined& values = coordinates_.variables[*index].values;
    return values.count() == 1 || kind_of(values.dtype()) == DTypeKind::complex ||
                   is_monotonic(values)
               ? ""
               : names[axis_];
  }
  /// The attributes of the first file that are not the same in every other.
  std::vector<std::string> disputed_in_files() const {
    return {disputed_in_files_.begin(), disputed_in_files_.end()};
  }

 private:
  static std::map<std::string, std::string> file_attributes(const Input& piece) {
    if (piece.file().format() == FileFormat::npy) return {};
    return attribute_values(piece.file(), piece.file().info("/"));
  }

  void require_fit(Coordinates& whole, const Coordinates& piece) const {
    const std::string why = whole.join(piece, axis_);
    if (!why.empty()) refuse_piece(piece.array().first(), whole.array().first(), why);
  }

  [[noreturn]] static void refuse_piece(const Input& piece, const Input& other,
                                        const std::string& reason) {
    throw ArgumentError(fmt::format("merge: {} does not fit {}: {}", in_quotes(piece.text()),
                                    in_quotes(other.text()), reason));
  }

  const Input& first_;
  Coordinates coordinates_;
  std::optional<Coordinates> named_;
  int axis_;
  bool casts_;
  std::map<std::string, std::string> file_attributes_;
  std::set<std::string> disputed_in_files_;
};

class Merge final : public FileCommand {
  void declare_own(Arguments& arguments) override {
    arguments.positional(
        "ARRAY", &words_,
        "The sources: arrays, patterns such as 'part*.h5:/x', or groups; then the\n"
        "destination: FILE:/path, FILE.npy, or FILE to keep the path",
        Arguments::Need::required);
    arguments.option("-o,--output", "DST", &output_,
                     "The destination; every ARRAY is then a source");
    arguments.option("--axis", "N", &axis_, "The axis to join along (default: 0)");
    arguments.option("--dataset", "PATH", &dataset_, "The path in each source that names none");
    arguments.flag("--keep-order", keep_order_, "Take the sources as given, not in natural order");
    options_.declare(arguments);
    arguments.examples("  shardwise merge 'rank*.h5:/u' whole.h5 --axis 1");
  }

  Status run(const Session& session) override {
    const Communicator& comm = session.comm();
    const std::string output = output_.value_or(words_.back());
    if (!output_) words_.pop_back();
    if (words_.empty()) throw ArgumentError("merge: give the sources, and then the destination");
    std::vector<ArrayName> pieces = expand_sources(comm, words_, dataset_);
    if (!keep_order_) sort_naturally(pieces);
    const Input first(comm, pieces.front(), options_.input);
    refuse_to_replace_a_source(comm, output, pieces, first.own_name());

    Whole whole(first, axis_, options_.storage.dtype.has_value());
    std::vector<std::string> order;
    FilesRead files;
    std::set<Extents> shapes;
    {
      Progress progress(session.comm());
      for (const ArrayName& name : pieces) {
        progress.update(name.file, static_cast<double>(order.size()),
                        static_cast<double>(pieces.size()));
        const Input piece = order.empty() ? first : Input(comm, name, options_.input);
        piece.require_sensible_size();
        if (!order.empty()) whole.add(piece);
        files.add(piece);
        shapes.insert(piece.extents());
        order.push_back(piece.text());
      }
    }
    if (!output_) refuse_a_last_source(comm, output, shapes, whole.coordinates().array().extents());

    if (const std::string name = whole.disordered_coordinate(); !name.empty()) {
      session.note(
          fmt::format("the sources are joined along {}, whose values then repeat or turn back; "
                      "check --axis and their order",
                      in_quotes(name)));
    }

    const Written written = write_copy(session, output, options_, whole.coordinates(), files,
                                       whole.disputed_in_files());
    session.report(
        Json::object({{"sources", order}, {"axis", whole.axis()}, {"output", written.json}}),
        fmt::format("wrote {} from {} arrays, {} to {}\n", written.text, order.size(),
                    printable(order.front()), printable(order.back())));
    return Status::done;
  }

  // A pattern such as *.h5 also matches the result of an earlier run.
  static void refuse_to_replace_a_source(const Communicator& comm, const std::string& output,
                                         const std::vector<ArrayName>& pieces,
                                         const std::string& own_name) {
    const ArrayName target = find_array_name(comm, output);
    const auto in_file = [](const std::string& path) {
      return (std::filesystem::path("/") / path).lexically_normal();
    };
    const std::filesystem::path written =
        in_file(destination_name(target.path + target.fields + target.selection, own_name));
    const auto is_target = [&](const ArrayName& piece) {
      std::error_code ignored;
      // Brackets may be a selection or the end of a name.
      return std::filesystem::equivalent(piece.file, target.file, ignored) &&
             (piece.path.empty() || written == in_file(piece.path) ||
              written == in_file(piece.path + piece.fields + piece.selection));
    };
    if (!on_all_ranks(comm, comm.rank() != 0 || std::ranges::none_of(pieces, is_target))) {
      throw ArgumentError(fmt::format(
          "merge: the destination {} is one of the sources; name another that no pattern matches, "
          "and if this one is the result of an earlier run, remove it or leave it out of the "
          "sources",
          in_quotes(output)));
    }
  }

  // When the shell expands a pattern and no destination follows, the last source stands in its
  // place.
  void refuse_a_last_source(const Communicator& comm, const std::string& output,
                            const std::set<Extents>& shapes, const Extents& whole) const {
    const ArrayName target = find_array_name(comm, output);
    if (!file_exists(comm, target.file)) return;
    const ArrayName last = find_array_name(comm, words_.back());
    const bool is_numbered = without_numbers(output) == without_numbers(words_.back());
    const bool is_written_alike =
        target.path == last.path && target.file.ends_with(".npy") == last.file.ends_with(".npy");
    if (!is_numbered && !is_written_alike) return;
    bool is_piece = is_numbered && target.path.empty();
    try {
      const Input held(comm, expand_sources(comm, {output}, dataset_).front(), options_.input);
      is_piece = is_numbered || (held.extents() != whole && shapes.contains(held.extents()));
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): then it holds no such array.
    }
    if (!is_piece) return;
    throw ArgumentError(fmt::format(
        "merge: the last word {} looks like one more source; add a destination after it, or put -o "
        "before it if it is the destination",
        in_quotes(output)));
  }

  std::vector<std::string> words_;
  std::optional<std::string> output_;
  int axis_ = 0;
  std::string dataset_;
  bool keep_order_ = false;
  CopyOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_merge() { return std::make_unique<Merge>(); }

}  // namespace shardwise::command
