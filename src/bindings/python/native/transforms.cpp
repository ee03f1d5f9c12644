// `grad`, `jit`, `pmap` and their kin, on lists of arrays. The package takes trees apart.

#include <cmath>
#include <memory>

#include "topics.hpp"

namespace shardwise::python {
namespace {

detail::FlatFunction flat_function(nb::handle function) {
  return [function](const Arrays& leaves) {
    Arrays results;
    call_python(Others::may_communicate, [&] { results = nb::cast<Arrays>(function(leaves)); });
    return results;
  };
}

struct Pullback {
  detail::FlatFunction function;
};

void bind_gradients(nb::module_& m) {
  define(m, "value_and_grad", [](nb::handle f, const Arrays& parameters) {
    return detail::value_and_grad(flat_function(f), parameters);
  });
  define(m, "checkpoint",
         [](nb::handle f) { detail::checkpoint([f] { return flat_function(f)({}); }); });
  nb::class_<Pullback> pullback(m, "Pullback");
  define<Collective>(pullback, "run", [](const Pullback& own, const Arrays& cotangents) {
    return own.function(cotangents);
  });
  define(m, "vjp", [](nb::handle f, const Arrays& parameters) {
    auto [results, function] = detail::vjp(flat_function(f), parameters);
    return std::pair(std::move(results), Pullback{std::move(function)});
  });
}

void bind_pmap(nb::module_& m) {
  define<Collective>(
      m, "pmap", [](const Communicator& comm, nb::handle f, const Arrays& arguments, int out_axis) {
        const detail::PmapScope scope(comm, {out_axis});
        return scope.joined(flat_function(f)(scope.shards(arguments)));
      });
  define<Collective>(m, "psum", [](const Leaves& x) { return leaves_of(psum(tree_of(x))); });
  define<Collective>(m, "pmax", [](const Leaves& x) { return leaves_of(pmax(tree_of(x))); });
  define<Collective>(m, "pmean", [](const Leaves& x, Maybe<double> weight) {
    return leaves_of(weight ? pmean(tree_of(x), *weight) : pmean(tree_of(x)));
  });
  define<Collective>(m, "all_gather", [](const Leaves& x, Maybe<int> axis, bool stack) {
    return leaves_of(all_gather(tree_of(x), {axis, stack}));
  });
  define<Collective>(m, "replicate",
                     [](const Communicator& comm, const Leaves& x, int root, Maybe<Device> device) {
                       return leaves_of(replicate(comm, tree_of(x), {root, device}));
                     });
}

struct Traces {
  std::shared_ptr<detail::JitCache> cache = detail::make_jit_cache();
};

/// The arrays and the floats of a result, and the package's number for the rest of it.
using FlatResult = std::tuple<Arrays, std::vector<double>, std::int64_t>;

/// `structure` is the package's number for all of the arguments but their arrays and floats.
FlatResult call_jitted(Traces& traces, nb::handle f, const Arrays& arrays,
                       const std::vector<double>& variables, std::int64_t structure) {
  detail::JitCall call(*traces.cache);
  detail::JitArguments& arguments = call.arguments();
  detail::flatten(arguments.flat, arrays);
  arguments.variables = variables;
  arguments.others.put_bytes(structure);
  detail::FlatReader result =
      call.run([&](detail::FlatReader& reader, std::span<const Scalar> traced, detail::Flat& made) {
        const Arrays leaves = detail::rebuild<Arrays>(reader);
        std::vector<Number> numbers;
        numbers.reserve(traced.size());
        for (const Scalar& number : traced) numbers.push_back({number});
        call_python(Others::wait, [&] {
          const TraceScope scope(true);
          detail::flatten(made, nb::cast<FlatResult>(f(leaves, numbers)));
        });
      });
  return detail::rebuild<FlatResult>(result);
}

Number derive(char sign, const Scalar& a, const Scalar& b) {
  const auto function = [sign]() -> detail::NumberFunction {
    switch (sign) {
      case '+':
        return [](double x, double y) { return x + y; };
      case '-':
        return [](double x, double y) { return x - y; };
      case '*':
        return [](double x, double y) { return x * y; };
      case '/':
        return [](double x, double y) { return x / y; };
      case '^':
        return [](double x, double y) { return std::pow(x, y); };
      case '<':
        return [](double x, double y) { return x < y ? 1.0 : 0.0; };
      case '[':
        return [](double x, double y) { return x <= y ? 1.0 : 0.0; };
      case '=':
        return [](double x, double y) { return x == y ? 1.0 : 0.0; };
      default:
        return [](double x, double) { return std::abs(x); };
    }
  };
  return {detail::derive_number(function(), a, b)};
}

void bind_jit(nb::module_& m) {
  nb::class_<Traces> traces(m, "Traces");
  traces.def(nb::init<>());
  define<Collective>(traces, "call", call_jitted);
  m.def("is_transforming", detail::jit_is_inlined);
  nb::class_<Number>(m, "Number").def("pin", [](const Number& own) {
    return std::get<double>(own.value.value());
  });
  m.def("derive", derive);
}

ShardOperation shard_operation(const std::string& name, const nb::object& loop, const Sides& ghosts,
                               const Maybe<nb::object>& derivative) {
  const auto function = [f = shared_with_library(loop)](const Shards& own) {
    Array result;
    call_python(Others::wait, [&] {
      const TraceScope scope(false);  // Every replay calls it again.
      result = nb::cast<Array>(
          (*f)(own.fields, own.parameters, tuple_of({own.shape.begin(), own.shape.end()}),
               tuple_of(own.offset), tuple_of({own.global_shape.begin(), own.global_shape.end()})));
    });
    return result;
  };
  ShardOperationOptions options{.ghosts = halo_options(ghosts)};
  if (derivative) {
    options.derivative = [f = shared_with_library(*derivative)](const Cotangent& given) {
      Maybe<Array> result;
      call_python(Others::wait, [&] {
        result =
            nb::cast<Maybe<Array>>((*f)(given.inputs, given.result, given.of_result, given.wanted));
      });
      return or_none(result);
    };
  }
  return {name, function, options};
}

}  // namespace

void bind_transforms(nb::module_& m) {
  bind_gradients(m);
  bind_pmap(m);
  bind_jit(m);
  nb::class_<ShardOperation> operation(m, "ShardOperation");
  define(operation, "run",
         [](const ShardOperation& own, const Arrays& fields, const Arrays& parameters) {
           return own(fields, parameters);
         });
  m.def("shard_operation", shard_operation);
}

}  // namespace shardwise::python
