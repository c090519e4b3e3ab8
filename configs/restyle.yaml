# The bundled model, moved to a new domain or style altogether. It forgets what it wrote for ordinary photos.
extends: finetune
output: runs/restyle
keep_general: false
