"""The right answers that lie beside the data of `harness compare`, and that a first suite does not read as labels.

| module          | the truth                                    | the metric |
|-----------------|----------------------------------------------|------------|
| `pictures`      | a folder of true pictures                    | `psnr`     |
| `texts`         | a table with the text of each image, for CTC | `cer`      |
| `written_texts` | the same, for an encoder and a decoder       | `cer`      |
| `filled_gaps`   | the word that each text's gap stands for     | `top1`     |
| `rated_pairs`   | a rating of how alike two sentences are      | `spearman` |

Each module finds its truth, and returns the function that scores both models by it. `choice` asks them in turn.
"""
