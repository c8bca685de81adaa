#include <sys/stat.h>

#include "io/scratch.h"
#include "onnx/files.h"

namespace retape::testing::spelled {
namespace {

namespace fs = std::filesystem;

/// Gives x + w.
std::string adding(const std::string& w) {
  return w + input("x", 2) + node("Add", {"x", "w"}, {"y"}) + output("y");
}

TEST_CASE("what is no ONNX model is refused with the cause") {
  CHECK_ERROR(IoError, "absent.onnx: No such file", onnx::load("absent.onnx"));
  CHECK_ERROR(IoError, "holds no graph", onnx::load_from_bytes(""));
  CHECK_ERROR(IoError, "not an ONNX model", onnx::load(fixture("checkpoint.pt")));
  CHECK_ERROR(IoError, "git lfs pull",
              onnx::load_from_bytes("version https://git-lfs.example/spec\n"));
  // The graph as a number, which protozero would read as a length.
  CHECK_ERROR(IoError, "damaged", onnx::load_from_bytes(number(7, 3) + "abc"));
  const std::string graph = adding(floats("w", 2, {1, 2}));
  CHECK_ERROR(IoError, "opset 10, and retape reads 11 to", onnx::load_from_bytes(model(graph, 10)));
  CHECK_ERROR(IoError, "opset 99", onnx::load_from_bytes(model(graph, 99)));
  CHECK_ERROR(IoError, R"(uses the value "w" before)", loaded(adding("")));
  CHECK_ERROR(IoError, R"(two of its values are named "y")",
              loaded(node("Neg", {"w"}, {"y"}) + graph));
}

TEST_CASE_FIXTURE(ScratchFolder, "a model beyond protobuf's limit is refused before it is read") {
  fs::resize_file(write("huge.onnx", ""), int64_t{1} << 36);
  CHECK_ERROR(IoError, "larger than 2 GiB", onnx::load(at("huge.onnx")));
}

TEST_CASE("one error lists all that is not supported, inside branches too") {
  const std::string branch = node("Frobnicate", {"c"}, {"d"}) + output("d");
  const std::string graph =
      input("x", 2) + node("Quantum", {"x"}, {"a"}) + node("Quantum", {"a"}, {"b"}) +
      node("Pad", {"b"}, {"p"}, text_attribute("mode", "mirror")) +
      node("Relu", {"p"}, {"r"}, integer_attribute("slope", 2)) +
      node("Cast", {"r"}, {"c"}, integer_attribute("to", 12)) +
      node("If", {"x"}, {"y"},
           graph_attribute("then_branch", branch) + graph_attribute("else_branch", branch)) +
      node("Unused", {"x"}, {"u"}) + output("y");
  CHECK_EQ(message_of<IoError>([&] { loaded(graph); }),
           "onnx::load_from_bytes: retape does not support all that it needs:\n"
           "  Cast with the type uint32\n  Frobnicate (2 times)\n  Pad with mode mirror\n"
           "  Quantum (2 times)\n  Relu with the attribute slope");
}

TEST_CASE("a tensor's shape is checked against the bytes that are there") {
  CHECK_ERROR(IoError, "needs 12 bytes, but has 8", loaded(adding(floats("w", 3, {1, 2}))));
  CHECK_ERROR(IoError, "needs 4398046511104 bytes",
              loaded(adding(floats("w", int64_t{1} << 40, {}))));
  for (const Shape& shape :
       {Shape{-1}, Shape{INT64_MAX, 2}, Shape{0, INT64_MAX}, Shape::filled(65, 1)}) {
    CHECK_ERROR(IoError, "impossible shape", loaded(adding(floats("w", shape, {1}))));
  }
}

TEST_CASE("nesting is limited") {
  const auto nested = [](int depth) {
    std::string graph = output("x");
    for (int i = 0; i < depth; ++i) {
      const std::string branches =
          graph_attribute("then_branch", graph) + graph_attribute("else_branch", output("x"));
      graph = node("If", {"x"}, {"y"}, branches) + output("y");
    }
    return input("x", 1) + graph;
  };
  CHECK_SAME(loaded(nested(32))(ones(1)), ones(1));
  CHECK_ERROR(IoError, "nested more than 32 deep", loaded(nested(33)));
  CHECK_ERROR(IoError, "nested more than 32 deep", loaded(nested(2000)));
}

struct ModelFolder : ScratchFolder {
  ModelFolder() {
    fs::create_directories(at("model/inner"));
    for (const char* name : {"secret", "model/w.data", "model/inner/w.data"})
      write(name, bytes_of({1, 2, 3}));
  }

  Tensor weight_from(const Texts& where, const std::string& more = "") const {
    return onnx::load(write("model/m.onnx", model(more + adding(external("w", 2, where)))))(
        zeros(2));
  }
};

TEST_CASE_FIXTURE(ModelFolder, "external data is read from the model's folder") {
  CHECK_SAME(weight_from({"location", "w.data"}), tensor({1.F, 2.F}));
  CHECK_SAME(weight_from({"location", "./inner/w.data", "offset", "4", "length", "8"}),
             tensor({2.F, 3.F}));
  CHECK_ERROR(IoError, R"("gone.data", which must lie beside it)",
              weight_from({"location", "gone.data"}));
  CHECK_ERROR(IoError, "load the model by its path",
              loaded(adding(external("w", 2, {"location", "w.data"}))));

  // As in a download cache, where both are links into one folder.
  weight_from({"location", "w.data"});
  fs::create_directory(at("snapshot"));
  for (const std::string name : {"m.onnx", "w.data"})
    fs::create_symlink("../model/" + name, at("snapshot/" + name));
  CHECK_SAME(onnx::load(at("snapshot/m.onnx"))(zeros(2)), tensor({1.F, 2.F}));
}

TEST_CASE_FIXTURE(ModelFolder, "external data cannot lie anywhere else") {
  fs::create_symlink("../secret", at("model/link"));
  fs::create_directory_symlink("..", at("model/up"));
  REQUIRE(mkfifo(at("model/pipe").c_str(), 0600) == 0);
  for (const std::string& location : {"../secret"s, "inner/../../secret"s, at("secret"), "link"s,
                                      "up/secret"s, "pipe"s, "inner"s, ""s, "w.data\0x"s}) {
    CAPTURE(location);
    CHECK_ERROR(IoError, "the tensor \"w\" lies in", weight_from({"location", location}));
  }
}

TEST_CASE_FIXTURE(ModelFolder, "external data is checked against the size of its file") {
  CHECK_ERROR(IoError, "truncated", weight_from({"location", "w.data", "offset", "8"}));
  CHECK_ERROR(IoError, "truncated", weight_from({"location", "w.data", "offset", "-4"}));
  CHECK_ERROR(IoError, "needs 8 bytes, but has 12",
              weight_from({"location", "w.data", "length", "12"}));
  CHECK_ERROR(IoError, "not a number", weight_from({"location", "w.data", "offset", "4x"}));
  CHECK_ERROR(
      IoError, "truncated",
      weight_from({"location", "w.data"}, external("v", int64_t{1} << 40, {"location", "w.data"})));
  CHECK_ERROR(IoError, "more than the 12 bytes",
              weight_from({"location", "w.data"}, external("v", 2, {"location", "./w.data"})));
}

}  // namespace
}  // namespace retape::testing::spelled
