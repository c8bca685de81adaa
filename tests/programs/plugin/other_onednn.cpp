// Stands for a oneDNN of another major version, as PyTorch may bring.

struct Version {
  int major;
  int minor;
};

extern "C" const Version* dnnl_version() {
  static constexpr Version version = {99, 1};
  return &version;
}
