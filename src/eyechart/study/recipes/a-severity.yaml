title: "Paper A, Figure 2: score over severity"
model: llava:liuhaotian/llava-v1.5-7b,name=LLaVA-1.5-7b
data:
  - cub:root=visual-cot,instruction=[],max_new_tokens=128
severity: pixels
perturb: [common8, encoder_bim, encoder_fgsm, encoder_pgd, encoder_cw]
strategy: [direct, visual_cot]
required:
  metric: >-
    Paper A has GPT-4o judge each answer, and eyechart calls no judge that you have not named.
    Add --metric "judge:model=openai:gpt-4o", another judge, or a rule such as --metric match.
tables:
  - name: figure-2
    title: Score at each severity
    rows: [data, model, family, strategy]
    columns: level
    where:
      level: [1, 2, 3, 4, 5]
