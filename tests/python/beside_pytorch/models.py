"""The models of tests/nn/record/models.cpp. Each takes torch or retape."""

CLASSES = 7


def mlp(t):
    nn = t.nn
    return nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 16), nn.Tanh(), nn.Linear(16, CLASSES)
    )


def resnet(t):
    nn = t.nn

    def conv_and_norm(inputs, outputs, kernel, stride):
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs))

    class Block(nn.Module):
        def __init__(self, inputs, outputs, stride):
            super().__init__()
            self.first = conv_and_norm(inputs, outputs, 3, stride)
            self.second = conv_and_norm(outputs, outputs, 3, 1)
            self.shortcut = (
                conv_and_norm(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
            )

        def forward(self, x):
            return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()

    stem = conv_and_norm(3, 4, 3, 1), nn.ReLU(inplace=True), nn.MaxPool2d(2)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, CLASSES)
    return nn.Sequential(*stem, Block(4, 4, 1), Block(4, 8, 2), *head)


def transformer(t):
    nn = t.nn

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens = nn.Embedding(CLASSES, 16)
            self.positions = nn.Parameter(t.randn(6, 16))
            layer = nn.TransformerEncoderLayer(
                16, 4, 32, 0, "gelu", batch_first=True, norm_first=True
            )
            self.encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(16), False)
            self.head = nn.Linear(16, CLASSES)
            self.head.weight = self.tokens.weight
            self.register_buffer("mask", t.ones(6, 6).triu(1).bool(), persistent=False)

        def forward(self, x):
            return self.head(self.encoder(self.tokens(x) + self.positions, self.mask))

    return Transformer()


def lstm(t):
    nn = t.nn

    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens = nn.Embedding(CLASSES, 8)
            self.lstm = nn.LSTM(8, 12, 2, batch_first=True, bidirectional=True)
            self.head = nn.Linear(24, CLASSES)

        def forward(self, x):
            return self.head(self.lstm(self.tokens(x))[0])

    return Tagger()
