"""Small models with random weights, built by transformers itself."""

import json
import string

import torch
import transformers

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]


def wav2vec(folder, style="base", normalise=True, layers=3, family="Wav2Vec2", **settings):
    torch.manual_seed(0)
    large = style == "large"
    config = getattr(transformers, f"{family}Config")(
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=48,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
        conv_bias=large,
        do_stable_layer_norm=large,
        feat_extract_norm="layer" if large else "group",
        vocab_size=len(LETTERS),
        mask_time_prob=0,
        layerdrop=0.5,
        **settings,
    )
    model = getattr(transformers, f"{family}ForCTC")(config).eval()
    with torch.no_grad():
        # Fresh gains and biases are ones and zeros, which would hide a mix-up among them.
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=normalise).save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({unit: index for index, unit in enumerate(LETTERS)}))
    return model


def bert(folder, architecture=transformers.BertModel, **settings):
    """A BERT whose vocabulary is single letters and a few words."""
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "idiot", "friend", "you", "are", "an", "my"]
    words += [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase + "'"]
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=48,
        initializer_range=0.2,
        **settings,
    )
    model = architecture(config).eval()
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(
        folder
    )
    return model


def roberta(folder):
    """A RoBERTa that spells every word. Unlike BERT, it pads with 1 and counts positions from 2."""
    torch.manual_seed(0)
    units = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "\u0120", "'", *string.ascii_lowercase]
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 48}
    config = transformers.RobertaConfig(
        vocab_size=len(units), max_position_embeddings=514, initializer_range=0.2, **sizes
    )
    transformers.RobertaForMaskedLM(config).save_pretrained(folder)
    vocabulary = {unit: index for index, unit in enumerate(units)}
    transformers.RobertaTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
