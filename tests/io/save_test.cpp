// What all formats share: the round trip, and how a file is put in place.

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;
namespace fs = std::filesystem;

const Names endings = {".safetensors", ".npy", ".npz", ".pt"};

std::string bits(const Tensor& tensor) {
  const Tensor packed = tensor.contiguous();
  return {static_cast<char*>(packed.data_ptr()),
          static_cast<size_t>(packed.numel() * packed.element_size())};
}

/// Runs `body` in a process that can write no file beyond 4 KiB, and gives its wait status.
int with_small_disk(void (*on_full)(int), FunctionRef<int()> body) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, on_full);
    _exit(body());
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

int64_t files_in(const std::string& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST_CASE_FIXTURE(ScratchFolder, "every dtype keeps its bits in each format that has it") {
  for (const std::string& ending : endings) {
    for (int code = 0; code < dtype_count; ++code) {
      const auto dtype = static_cast<DType>(code);
      CAPTURE(ending);
      CAPTURE(code);
      const Tensor noise = randint(0, dtype == bool_ ? 2 : 256, {96}, {.dtype = uint8});
      const Tensor x = empty({2, 3}, {.dtype = dtype});
      std::memcpy(x.data_ptr(), noise.data_ptr(), 6 * x.element_size());
      const std::string path = at("x" + ending);
      if ((dtype == bfloat16 && ending.starts_with(".np")) ||
          (dtype == complex128 && ending == ".safetensors")) {
        CHECK_ERROR(DTypeError, std::string(brief(dtype)).c_str(), save(x, path));
        continue;
      }
      save(x, path);
      const Tensor back = load_tensor(path);
      CHECK(back.dtype() == dtype);
      CHECK(back.shape() == x.shape());
      CHECK(bits(back) == bits(x));
    }
  }
}

TEST_CASE("views, scalars, empty tensors, order and metadata come back") {
  const Tensor base = arange(12.0).view({3, 4}).requires_grad_();
  StateDict state = {{"z/größe \"q\"", base.t()},      {"a.0", base[1].slice(0, 1, 4, 2)},
                     {"wide", base[0].expand({2, 4})}, {"byte", tensor(7, {.dtype = uint8})},
                     {"none", zeros({0, 3})},          {"", base.to(float64) * 2}};
  state.set_metadata("note", "naïve\n\"😀\"");
  state.set_metadata("blank", "");
  for (const SaveOptions options :
       {SaveOptions{}, {FileFormat::npz}, {FileFormat::npz, true}, {FileFormat::pytorch}}) {
    const std::string bytes = save_to_bytes(state, options);
    const StateDict back = load_from_bytes(bytes);
    CHECK(names(back) == names(state));
    CHECK(back.metadata() == state.metadata());
    for (const auto& [name, tensor] : back) {
      CHECK_SAME(tensor, state[name]);
      CHECK(tensor.is_contiguous());
      CHECK_FALSE(tensor.requires_grad());
    }
    CHECK((save_to_bytes(back, options) == bytes));
    CHECK(load_from_bytes(save_to_bytes({}, options)).empty());
  }
}

TEST_CASE_FIXTURE(ScratchFolder, "tensors large enough for several threads arrive whole") {
  const StateDict state = {{"a", arange(700'001)}, {"b", tensor(1)}, {"c", arange(300'000.0)}};
  for (const SaveOptions options :
       {SaveOptions{}, {FileFormat::npz, true}, {FileFormat::pytorch}}) {
    save(state, at("large"), options);
    const StateDict back = load(at("large"));
    for (const auto& [name, tensor] : state) CHECK((bits(back[name]) == bits(tensor)));
  }
}

TEST_CASE_FIXTURE(ScratchFolder, "save goes by the ending, and load by the content") {
  const auto start = [&](const std::string& name) {
    save(ones({2}), at(name));
    fs::rename(at(name), at("other.npy"));
    CHECK(values(load_tensor(at("other.npy"))) == Values{1, 1});
    return contents(at("other.npy"));
  };
  CHECK(start("a.NPY").starts_with("\x93NUMPY"));
  CHECK(start("a.npz").starts_with("PK"));
  CHECK(start("a.pth").find("data.pkl") != std::string::npos);
  CHECK(start("a.ckpt")[8] == '{');
}

TEST_CASE_FIXTURE(ScratchFolder,
                  "a loaded tensor outlives its file, and is the caller's to write") {
  for (const std::string& ending : endings) {
    const std::string path = at("x" + ending);
    save(ones({5000}), path);
    const Tensor x = load_tensor(path);
    x.add_(1);
    CHECK(load_tensor(path).sum().item<int>() == 5000);
    fs::resize_file(path, 0);
    CHECK(x.sum().item<int>() == 10000);
  }
}

TEST_CASE_FIXTURE(ScratchFolder, "a full disk or a kill midway leaves the old file whole") {
  const Tensor large = ones({5000});
  for (const std::string& ending : endings) {
    CAPTURE(ending);
    const std::string path = at("x" + ending);
    save(tensor(1), path);
    const std::string old = contents(path);
    const auto try_saving = [&] {
      const std::string message = message_of<IoError>([&] { save(large, path); });
      return message == "save: " + path + ": File too large" ? 0 : 1;
    };
    CHECK(with_small_disk(SIG_IGN, try_saving) == 0);
    CHECK((contents(path) == old));
    CHECK(files_in(folder) == 1);

    const int killed = with_small_disk([](int) { raise(SIGKILL); }, try_saving);
    CHECK((WIFSIGNALED(killed) && WTERMSIG(killed) == SIGKILL));
    CHECK((contents(path) == old));
    for (const auto& file : fs::directory_iterator(folder)) fs::remove(file);
  }
}

TEST_CASE_FIXTURE(ScratchFolder, "saving keeps permissions and follows links") {
  const mode_t mask = umask(027);
  fs::create_directory(at("runs"));
  fs::create_symlink("../real", at("runs/link"));
  fs::create_symlink(at("runs/link"), at("latest"));
  save(tensor(1), at("latest"));
  CHECK(fs::status(at("real")).permissions() == fs::perms(0640));
  fs::permissions(at("real"), fs::perms(0606));
  save(tensor(2), at("latest"));
  umask(mask);
  CHECK(fs::status(at("real")).permissions() == fs::perms(0606));
  CHECK((fs::is_symlink(at("latest")) && fs::is_symlink(at("runs/link"))));
  CHECK(load_tensor(at("real")).item<int>() == 2);
  CHECK(files_in(folder) == 3);
}

TEST_CASE_FIXTURE(ScratchFolder, "what cannot be saved is refused, and nothing is left behind") {
  const Tensor x = ones({2});
  StateDict clash = {{"a", x}};
  clash.set_metadata("a", "text");
  CHECK_ERROR(ValueError, "both a tensor and metadata", save(clash, at("x.npz")));
  CHECK_ERROR(ValueError, "got 2 and 0", save({{"a", x}, {"b", x}}, at("x.npy")));
  CHECK_ERROR(ValueError, R"(UTF-8, got "\xff")", save({{"\xff", x}}, at("x")));
  CHECK_ERROR(ValueError, "__metadata__", save({{"__metadata__", x}}, at("x")));
  CHECK_ERROR(ValueError, "no NUL", save({{"a\0b"s, x}}, at("x.npz")));
  CHECK_ERROR(ValueError, "only .npz", save(x, at("x"), {.compress = true}));
  CHECK_ERROR(ValueError, ".onnx names a format that save does not write", save(x, at("x.ONNX")));
  CHECK_ERROR(ValueError, "undefined", save(Tensor(), at("x")));
  CHECK_ERROR(IoError, "No such file", save(x, at("absent/x")));
  CHECK_ERROR(IoError, "No such file", save(x, ""));
  CHECK_ERROR(IoError, "a directory", save(x, folder));
  CHECK_ERROR(IoError, "NUL", save(x, at("x\0y"s)));
  CHECK(files_in(folder) == 0);

  REQUIRE(mkfifo(at("pipe").c_str(), 0600) == 0);
  CHECK_ERROR(IoError, "a pipe", save(x, at("pipe")));
  fs::create_symlink("loop", at("loop"));
  CHECK_ERROR(IoError, "Too many levels", save(x, at("loop")));
}

TEST_CASE_FIXTURE(ScratchFolder, "what cannot be loaded is refused with the path and the cause") {
  CHECK_ERROR(IoError, ("load: " + at("{}: No such file")).c_str(), load(at("{}")));
  CHECK_ERROR(IoError, "Is a directory", load(folder));
  CHECK_ERROR(IoError, "it has 0 bytes", load(write("empty", "")));
  CHECK_ERROR(IoError, R"(starts with "<html>404)", load(write("page", "<html>404</html>")));
  CHECK_ERROR(IoError, "git lfs pull", load(write("lfs", "version https://git-lfs.github.com/")));
  CHECK_ERROR(IoError, "ONNX model", load(write("net", "\x08\x0a\x12\x07pytorch")));
  CHECK_ERROR(IoError, "pickle.load", load(fixture("checkpoint.pkl")));
  CHECK_ERROR(IoError, "tar archive", load(write("old", std::string(257, 'a') + "ustar")));
  CHECK_ERROR(IoError, "3 tensors, not one", load_tensor(fixture("weights.safetensors")));
}

TEST_CASE("what a released version saved opens whole") {
  for (const std::string name : {"run.safetensors", "run.npz", "deflated.npz", "run.pt"}) {
    const StateDict state = load(fixture("released/" + name));
    CHECK(names(state) ==
          Names{"model.weight", "model.bias", "losses.0", "losses.1", "counts", "epoch"});
    CHECK_SAME(state.under("model.")["weight"], arange(6.0).view({2, 3}));
    CHECK(state.metadata().size() == 5);
    CHECK(state.metadata("classes.1") == "dog");
  }
}

TEST_CASE("a pipe can be loaded") {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const std::string bytes = save_to_bytes({{"x", tensor(3)}});
  CHECK(write(ends[1], bytes.data(), bytes.size()) == std::ssize(bytes));
  close(ends[1]);
  CHECK(load(fmt::format("/dev/fd/{}", ends[0]))["x"].item<int>() == 3);
  close(ends[0]);
}

}  // namespace
}  // namespace retape
