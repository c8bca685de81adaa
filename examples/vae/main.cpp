// Trains a variational autoencoder on Fashion-MNIST, and draws new clothes with it. Run it with
// --help for the options.

#include <retape/retape.h>

#include "common/fashion_mnist.h"
#include "common/outputs.h"
#include "common/run.h"

namespace rt = retape;
namespace nn = retape::nn;
using namespace example;

namespace {

constexpr int64_t pixels = image_side * image_side;
constexpr int64_t hidden = 400;
constexpr int64_t picture_rows = 8;
constexpr int64_t picture_columns = 16;

struct Settings {
  RunSettings run = {.program = "vae", .epochs = 5, .batch_size = 128};
  int64_t latent = 16;
  std::string picture = "vae.png";
  std::string data = fashion_mnist_folder;
};

struct Vae : nn::Model<Vae> {
  explicit Vae(int64_t latent)
      : encoder(nn::Linear(pixels, hidden), nn::ReLU(), nn::Linear(hidden, 2 * latent)),
        decoder(nn::Linear(latent, hidden), nn::ReLU(), nn::Linear(hidden, pixels)) {}

  void members(nn::Visitor& v) override {
    v("encoder", encoder);
    v("decoder", decoder);
  }

  /// The negative evidence lower bound, in nats per image.
  rt::Tensor loss(const rt::Tensor& images) const {
    const rt::Tensor x = images.flatten(1) / 255.0;
    const std::vector<rt::Tensor> halves = encoder(x).chunk(2, 1);
    const rt::Tensor& mean = halves[0];
    const rt::Tensor& log_variance = halves[1];
    // The reparameterisation trick: the noise is sampled separately, so that the gradient reaches
    // the mean and the variance.
    const rt::Tensor code = mean + rt::randn_like(mean) * (log_variance / 2).exp();

    const rt::Tensor mismatch =
        rt::binary_cross_entropy_with_logits(decoder(code), x, {.reduction = rt::Reduction::sum});
    const rt::Tensor divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2;
    return (mismatch + divergence) / x.size(0);
  }

  nn::Sequential encoder;
  nn::Sequential decoder;
};

double test_loss(const Vae& model, const Samples& samples) {
  const rt::NoGrad off;
  return model.loss(samples.images).item<double>();
}

/// Decodes random codes, and lays the images side by side.
rt::Tensor draw_samples(const Vae& model, int64_t latent, rt::Device device) {
  const rt::NoGrad off;
  const rt::Tensor codes = rt::randn({picture_rows * picture_columns, latent}, {.device = device});
  const rt::Tensor images = model.decoder(codes).sigmoid().view({-1, 1, image_side, image_side});
  return rt::make_grid(images, {.nrow = picture_columns, .padding = 0});
}

void train(const Settings& settings) {
  check_can_create(settings.picture);
  rt::manual_seed(settings.run.seed);
  Vae model(settings.latent);
  model.to(settings.run.device);

  const FashionMnist data = load_fashion_mnist(settings.data, settings.run.device);
  rt::data::DataLoader loader(rt::data::TensorDataset({data.train.images}),
                              {.batch_size = settings.run.batch_size, .shuffle = true});
  rt::optim::Adam adam(model.parameters(), {.lr = 2e-3});

  Run run(settings.run, loader, "images", fmt::format("--latent {}", settings.latent));
  run.checkpoint.add("model", model).add("optimizer", adam);
  fmt::print("training {} parameters on {} images, on {} with {} threads\n",
             model.parameter_count(), data.train.size(), settings.run.device,
             rt::get_num_threads());
  while (run.begin_epoch()) {
    for (const rt::data::Batch& batch : loader) {
      adam.zero_grad();
      const rt::Tensor loss = model.loss(batch[0]);
      loss.backward();
      adam.step();
      run.end_step(loss);
    }
    run.end_epoch("loss", test_loss(model, data.test));
  }
  rt::save_image(draw_samples(model, settings.latent, settings.run.device), settings.picture,
                 {.format = rt::ImageFormat::png});
  fmt::print("test loss: {:.1f}\nits samples are in {}\n", run.last("loss"), settings.picture);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  Flags flags(settings.run.program,
              "Trains a variational autoencoder on Fashion-MNIST and draws samples from it.");
  settings.run.add_to(flags);
  flags.add("--latent N", settings.latent, "numbers in an image's code");
  flags.add("--picture FILE", settings.picture, "the PNG file for the samples");
  flags.add("--data FOLDER", settings.data, "holds the four IDX files, gzipped or not");
  return flags.run(argc, argv, [&] { train(settings); });
}
