# An n-gram language model with Kneser-Ney smoothing, from any caption file or plain text. ngram=1 to 5 sets its order.
output: runs/ngram
source: none
ngram: 4
