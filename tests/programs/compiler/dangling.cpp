#include <retape/tensor.h>

#include <string>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const float* gone = retape::ones(std::stoll(argv[1])).data_ptr<float>();
  return static_cast<int>(*gone);
}
