"""Exports the benchmark models from their published weights. Run `python -m bench.models --help`.

Each model gets a folder of its own:

    NAME/model.onnx       the export as its exporter left it, with model.onnx.data if weights are external
    NAME/samples/a.npz    the inputs of one run, as arrays named after the model's inputs
    NAME/samples/b.npz    the same, with another size on every dynamic axis
    NAME/origin.json      where the weights came from, whether they are pretrained, and the exporter
"""
