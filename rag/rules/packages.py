"""The package that provides a module. A guessed name may be anyone's, so these are listed."""

from rag.rules.expressions import Written

_NAMED_OTHERWISE = {
    "cv2": "opencv-python",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
    "dotenv": "python-dotenv",
    "dateutil": "python-dateutil",
    "fitz": "pymupdf",
    "docx": "python-docx",
    "git": "gitpython",
    "Cython": "cython",
    "IPython": "ipython",
    "google.protobuf": "protobuf",
    "faiss": "faiss-cpu",
    "hydra": "hydra-core",
    "whisper": "openai-whisper",
    "open_clip": "open-clip-torch",
    "clip": "clip @ git+https://github.com/openai/CLIP.git",
    "ffmpeg": "ffmpeg-python",
    "pynvml": "nvidia-ml-py",
    "umap": "umap-learn",
    "llama_cpp": "llama-cpp-python",
    "pytorch_lightning": "pytorch-lightning",
    "sentence_transformers": "sentence-transformers",
    "torch_geometric": "torch-geometric",
    "qwen_vl_utils": "qwen-vl-utils",
    "imageio_ffmpeg": "imageio-ffmpeg",
    "faster_whisper": "faster-whisper",
    "mpl_toolkits": "matplotlib",
}
_NAMED_ALIKE = """
    transformers tokenizers datasets accelerate diffusers peft trl safetensors huggingface_hub
    evaluate sentencepiece tiktoken timm einops lightning torchmetrics torchinfo torchsummary
    torchao kornia numpy scipy pandas matplotlib seaborn h5py pyarrow numba sympy networkx tqdm
    requests regex tensorboard tensorboardX wandb omegaconf gradio onnx onnxruntime onnxscript
    ultralytics pycocotools albumentations imageio av decord librosa soundfile moviepy nltk spacy
    ftfy lpips easydict bitsandbytes deepspeed xformers vllm packaging psutil setuptools wheel ninja
    typing_extensions
"""


def package_for(module: str) -> str:
    """The package to install for a well-known module, such as `pillow` for `PIL`."""
    packages = {name: name for name in _NAMED_ALIKE.split()} | _NAMED_OTHERWISE
    # Our own text, not the paste's, so it may stand in an install command.
    return Written(packages[module])
