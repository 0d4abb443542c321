// One translation unit, since each would parse LibTorch's headers again.

#include "ergon/tagger.hpp"
#include "python/binding/images.hpp"
#include "python/binding/rows.hpp"
#include "python/binding/sequences.hpp"

namespace ergon::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const std::string text = error.what();
    const auto message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
    PyErr_SetObject(error.kind() == Error::Kind::bad_input ? PyExc_ValueError : PyExc_RuntimeError,
                    message.ptr());
  } catch (const c10::Error& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what_without_backtrace());
  }
}

/// Each one's name, help and default. A default that is worked out later is None.
nb::list describe_options(const std::vector<Option>& options) {
  const auto by_default = []<class Field>(const Field* field) {
    if constexpr (std::is_arithmetic_v<Field>) return nb::cast(*field);
    if constexpr (std::is_same_v<Field, std::string>) {
      if (!field->empty()) return nb::cast(*field);
    }
    return nb::none();
  };
  nb::list all;
  for (const auto& option : options)
    all.append(nb::make_tuple(option.name, option.help, std::visit(by_default, option.field)));
  return all;
}

nb::list options_for(std::string_view job) {
  TrainOptions training;
  ReadOptions reading;
  TextFormat format;
  TaggerOptions tagging;
  std::optional<double> rate;
  if (job == "train") return describe_options(options_of(training));
  if (job == "format") return describe_options(options_of(format));
  if (job == "read") return describe_options(options_of(reading));
  return describe_options(job == "tag" ? options_of(tagging) : std::vector{rate_option(rate)});
}

std::string describe_model(const Handle& handle) {
  const auto& stored = stored_in(handle.model);
  auto description = with_verdict(stored.describe(), stored.summary);
  description["findings"] = report::verdict_text(stored.summary);
  return description.dump();
}

void bind_models(nb::module_& module, nb::class_<Handle>& handle) {
  module.def("options", options_for);
  module.attr("DEFAULT_RATE") = defaults::kRate;
  module.def("load", [](const std::string& path) {
    return Handle{.model = released({}, [&] { return load_model(path); })};
  });
  handle
      .def_prop_rw(
          "threads", [](const Handle& self) { return self.threads; },
          [](Handle& self, std::optional<int> threads) { self.threads = threads; },
          nb::for_setter(nb::arg().none()))
      .def("describe", describe_model)
      // Only the caller that has just fitted a model may note this, as nothing else has it yet.
      .def("note_role",
           [](const Handle& self, const std::string& role) {
             const_cast<StoredModel&>(stored_in(self.model)).settings["python"] =
                 nlohmann::json::parse(role);
           })
      .def("save",
           [](const Handle& self, const std::string& path) {
             released(self.threads, [&] { stored_in(self.model).save(path); });
           })
      .def("export",
           [](const Handle& self, const std::string& path, const std::string& name_space,
              const std::vector<std::int64_t>& size, nb::handle listener) {
             released(self.threads, [&] {
               return export_model(self.model,
                                   {.output = path, .name_space = name_space, .size = size},
                                   {telling(listener), nullptr});
             });
           })
      .def(
          "report",
          [](const Handle& self, const std::string& title, nb::handle table,
             const std::vector<Numbers>& images, nb::handle listener) {
            const report::Options options{.title = title,
                                          .data = input_of(table),
                                          .images = images_of(images),
                                          .progress = telling(listener)};
            return released(self.threads, [&] { return render_report(self.model, options); });
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("__getstate__",
           [](const Handle& self) {
             const auto bytes =
                 released(self.threads, [&] { return stored_in(self.model).file_bytes(); });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("__setstate__", [](Handle& self, const nb::bytes& state) {
        const std::string bytes(state.c_str(), state.size());
        new (&self) Handle{.model = released({}, [&] { return parse_model(bytes, "the model"); })};
      });
}

}  // namespace
}  // namespace ergon::python

NB_MODULE(_core,
          module) {  // NOLINT(misc-use-anonymous-namespace,performance-unnecessary-value-param)
  using namespace ergon::python;
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);
  nb::class_<Handle> handle(module, "Handle");
  bind_models(module, handle);
  bind_rows(module, handle);
  bind_sequences(module, handle);
  bind_images(module, handle);
}
